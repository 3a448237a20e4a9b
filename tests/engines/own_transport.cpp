// Built without libcurl, as in an engine. Its transport refuses, with what it was asked to send.
#define ASKTELL_NO_CURL
#include <iostream>

#include "asktell.hpp"

int main() {
  asktell::Options options;
  options.url = "https://tuning.example/";
  options.token = "secret";
  options.transport = [](const asktell::Request& request) {
    const std::string sent = request.method + " " + request.url + " " + request.body + " " +
                             request.headers.at("Authorization");
    return asktell::Response{403, R"({"detail": "\u00e9\ud83d\udc09 )" + sent + "\"}"};
  };
  asktell::Session session(options);
  if (!session.open("{}")) std::cout << session.error();
}
