// Keeps one result, and prints what is synced.
#define ASKTELL_NO_CURL
#include <sys/stat.h>

#include "asktell.hpp"

extern "C" int fsync(int descriptor) {
  struct stat status;
  fstat(descriptor, &status);
  std::puts(S_ISDIR(status.st_mode) ? "folder" : status.st_size ? "file" : "empty");
  return 0;
}

int main() { asktell::detail::Outbox("kept").keep(asktell::Json::Object{{"session_uid", "a"}}); }
