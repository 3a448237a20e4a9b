// The asktell client for C++17, in one header: see docs/engines.md.
//
// Link with libcurl, or define ASKTELL_NO_CURL and set Options::transport. It reports failures
// without exceptions and needs no RTTI, since game engines often build with neither.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <locale>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <variant>
#include <vector>

#if defined(__linux__) || defined(__APPLE__)
#include <fcntl.h>
#include <unistd.h>
#endif

#ifndef ASKTELL_NO_CURL
#include <curl/curl.h>
#endif

namespace asktell {

// A JSON value. What is missing, or of another type, reads as null, NaN, 0, false or empty.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::map<std::string, Json>;

  Json() = default;
  Json(bool flag) : value_(flag) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Json(Number number) : value_(static_cast<double>(number)) {}
  Json(const char* text) : value_(std::string(text)) {}
  Json(std::string text) : value_(std::move(text)) {}
  Json(Array items) : value_(std::move(items)) {}
  Json(Object fields) : value_(std::move(fields)) {}

  bool is_null() const { return value_.index() == 0; }
  bool boolean() const { return as<bool>(); }
  double number() const {
    const double* held = std::get_if<double>(&value_);
    return held ? *held : std::numeric_limits<double>::quiet_NaN();
  }
  std::int64_t integer() const { return std::llround(as<double>()); }
  const std::string& text() const { return as<std::string>(); }
  const Array& items() const { return as<Array>(); }
  const Object& fields() const { return as<Object>(); }

  const Json& operator[](std::size_t index) const {
    return index < items().size() ? items()[index] : null();
  }
  const Json& operator[](const std::string& name) const {
    const auto field = fields().find(name);
    return field == fields().end() ? null() : field->second;
  }

  std::string dump() const;

 private:
  static const Json& null() {
    static const Json nothing;
    return nothing;
  }
  template <class T>
  const T& as() const {
    static const T empty{};
    const T* held = std::get_if<T>(&value_);
    return held ? *held : empty;
  }

  std::variant<std::monostate, bool, double, std::string, Array, Object> value_;
};

namespace detail {

// The player's locale may write 0.5 as "0,5", so numbers go through streams in the classic one.
inline std::stringstream classic_stream(const std::string& text = "") {
  std::stringstream stream(text);
  stream.imbue(std::locale::classic());
  stream.precision(17);
  return stream;
}

// By its bits, read where the optimizer cannot see: -ffast-math takes std::isfinite to be true.
inline bool is_finite(double number) {
  std::uint64_t copy = 0;
  std::memcpy(&copy, &number, sizeof copy);
  const volatile std::uint64_t bits = copy;
  return (bits >> 52 & 0x7FF) != 0x7FF;
}

inline std::string write_number(double number) {
  if (!is_finite(number)) return "null";
  auto stream = classic_stream();
  stream << number;
  return stream.str();
}

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
inline std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? text[i] & 0xFF : 0; };
  const int first = byte(0);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  if (byte(1) < (first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80)) return 0;  // overlong
  if (byte(1) > (first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF)) return 0;  // no character
  const std::size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

// Bytes that are not UTF-8 are replaced: a garbled crash log must not cost the result.
inline std::string write_text(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const int first = text[0] & 0xFF;
    const std::size_t length = utf8_length(text);
    if (length == 0 || first < 0x20 || first == '"' || first == '\\') {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", length == 0 ? 0xFFFD : first);
      out += escape;
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out + '"';
}

class Parser {
 public:
  // Null unless all of `text` is one JSON value.
  static Json parse(std::string_view text) {
    Parser parser(text);
    Json parsed = parser.value(0);
    parser.skip_spaces();
    return parser.failed_ || !parser.rest_.empty() ? Json() : parsed;
  }

 private:
  explicit Parser(std::string_view text) : rest_(text) {}

  Json value(int depth) {
    if (depth > 64) failed_ = true;
    if (failed_ || accept("null")) return {};
    if (accept("true")) return true;
    if (accept("false")) return false;
    if (accept("\"")) return text();
    if (accept("[")) return array(depth);
    if (accept("{")) return object(depth);
    double number = 0;
    auto stream = classic_stream(take(rest_.find_first_not_of("+-.0123456789eE")));
    failed_ = !(stream >> number) || !stream.eof();
    return number;
  }

  Json::Array array(int depth) {
    Json::Array items;
    while (!failed_ && !accept("]")) {
      if (!items.empty()) expect(",");
      items.push_back(value(depth + 1));
    }
    return items;
  }

  Json::Object object(int depth) {
    Json::Object fields;
    while (!failed_ && !accept("}")) {
      if (!fields.empty()) expect(",");
      expect("\"");
      const std::string name = text();
      expect(":");
      fields[name] = value(depth + 1);
    }
    return fields;
  }

  std::string text() {
    std::string out = take(rest_.find_first_of("\"\\"));
    while (rest_.size() > 1 && rest_[0] == '\\') {
      const char escape = take(2)[1];
      const std::size_t control = std::string_view("bfnrt").find(escape);
      if (escape == 'u') {
        out += code_point();
      } else {
        out += control < 5 ? "\b\f\n\r\t"[control] : escape;
      }
      out += take(rest_.find_first_of("\"\\"));
    }
    expect("\"");
    return out;
  }

  // What follows "\u", as UTF-8.
  std::string code_point() {
    const auto hex = [&] { return std::strtoul(take(4).c_str(), nullptr, 16); };
    auto code = hex();
    if ((code & 0xFC00) == 0xD800 && accept("\\u")) {
      code = 0x10000 + ((code & 0x3FF) << 10) + (hex() & 0x3FF);
    }
    const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    std::string out(1, static_cast<char>("\x00\xC0\xE0\xF0"[tail] | code >> 6 * tail));
    for (int i = tail - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
    return out;
  }

  std::string take(std::size_t count) {
    const std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip_spaces() { take(rest_.find_first_not_of(" \t\r\n")); }
  bool accept(std::string_view token) {
    skip_spaces();
    return rest_.substr(0, token.size()) == token && !take(token.size()).empty();
  }
  void expect(std::string_view token) { failed_ |= !accept(token); }

  std::string_view rest_;
  bool failed_ = false;
};

inline std::string environment(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

inline std::string random_key() {
  std::random_device device;
  std::string key;
  for (int i = 0; i < 4; ++i) key += std::to_string(device()) + "-";
  return key;
}

// Where the Python SDK keeps untold results too, so that either client can tell the other's.
inline std::filesystem::path default_outbox() {
  using std::filesystem::path;
#if defined(_WIN32)
  const path state = environment("LOCALAPPDATA", ".");
#elif defined(__APPLE__)
  const path state = environment("HOME", ".") + "/Library/Application Support";
#else
  const path state = environment("XDG_STATE_HOME", environment("HOME", ".") + "/.local/state");
#endif
  const std::string chosen = environment("ASKTELL_OUTBOX", "");
  return chosen.empty() ? state / "asktell" / "outbox" : path(chosen);
}

}  // namespace detail

inline std::string Json::dump() const {
  if (is_null()) return "null";
  if (std::holds_alternative<bool>(value_)) return boolean() ? "true" : "false";
  if (std::holds_alternative<double>(value_)) return detail::write_number(number());
  if (std::holds_alternative<std::string>(value_)) return detail::write_text(text());
  std::string inside;
  for (const Json& item : items()) inside += item.dump() + ",";
  for (const auto& [name, field] : fields()) {
    inside += detail::write_text(name) + ":" + field.dump() + ",";
  }
  if (!inside.empty()) inside.pop_back();
  return std::holds_alternative<Array>(value_) ? "[" + inside + "]" : "{" + inside + "}";
}

namespace detail {

// A result that the server has not acknowledged, and its file, if one could be written.
struct Untold {
  Json content;  // session_uid, id, ticket and result
  std::filesystem::path file;
};

// Makes a file, or a folder's list of names, outlive a power cut. Standard C++ has no such call.
inline void sync_to_disk([[maybe_unused]] const std::filesystem::path& path) {
#if defined(__linux__) || defined(__APPLE__)
  if (const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC); descriptor >= 0) {
    ::fsync(descriptor);
    ::close(descriptor);
  }
#endif
}

// One file for each untold result, named UID.RANDOM.json. Processes need no lock: a file appears
// whole, by a rename, and if two tell it the server counts the second as a duplicate.
class Outbox {
 public:
  // The second folder is for a machine whose home is read-only.
  explicit Outbox(const std::filesystem::path& folder) {
    if (!folder.empty()) folders_ = {folder, "asktell-outbox"};
  }

  Untold keep(const Json& content) const {
    std::error_code fault;
    const std::string& uid = content["session_uid"].text();
    if (uid.find_first_of("/\\:") != std::string::npos) return {content, {}};
    for (const auto& folder : folders_) {
      std::filesystem::create_directories(folder, fault);
      const std::string name = uid + "." + random_key();
      const auto part = folder / (name + ".part"), file = folder / (name + ".json");
      std::ofstream stream(part, std::ios::binary);
      stream << content.dump();
      stream.close();
      sync_to_disk(part);
      if (stream) std::filesystem::rename(part, file, fault);
      sync_to_disk(folder);
      if (stream && !fault) return {content, file};
      std::filesystem::remove(part, fault);
    }
    return {content, {}};
  }

  std::vector<Untold> read(const std::string& uid) const {
    std::vector<Untold> found;
    std::error_code fault;
    const auto prefix = std::filesystem::path(uid + ".").native();
    for (const auto& folder : folders_) {
      for (std::filesystem::directory_iterator each(folder, fault), end; !fault && each != end;
           each.increment(fault)) {
        const auto& file = each->path();
        if (file.extension() != ".json" || file.filename().native().rfind(prefix, 0) != 0) continue;
        std::stringstream text;
        text << std::ifstream(file, std::ios::binary).rdbuf();
        const Json content = Parser::parse(text.str());
        if (!content["result"].is_null()) found.push_back({content, file});
      }
    }
    return found;
  }

  static void discard(const Untold& result) {
    std::error_code fault;
    std::filesystem::remove(result.file, fault);
  }

 private:
  std::vector<std::filesystem::path> folders_;
};

}  // namespace detail

struct Request {
  std::string method, url, body;
  std::map<std::string, std::string> headers;
  // Turns true after Session::stop(). A transport asks while it waits, and then gives up.
  std::function<bool()> cancelled = [] { return false; };
};

struct Response {
  int status = 0;  // 0 when no whole reply came; `body` then says why
  std::string body;
};

// Sends one request and waits for its reply. The heartbeat thread calls it too.
using Transport = std::function<Response(const Request&)>;

#ifndef ASKTELL_NO_CURL
// Keeps one connection open between requests.
class CurlTransport {
 public:
  Response operator()(const Request& request) const {
    const std::lock_guard<std::mutex> lock(*mutex_);
    curl_slist* headers = nullptr;
    for (const auto& [name, value] : request.headers) {
      headers = curl_slist_append(headers, (name + ": " + value).c_str());
    }
    Response response;
    CURL* curl = curl_.get();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    if (request.method == "POST") curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &append);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    // Only silence ends a request, so a large one gets through a slow link.
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 120L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    const CURLcode outcome = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    if (outcome != CURLE_OK) return {0, curl_easy_strerror(outcome)};
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
    return response;
  }

 private:
  static std::size_t append(char* data, std::size_t size, std::size_t count, void* body) {
    static_cast<std::string*>(body)->append(data, size * count);
    return size * count;
  }

  // libcurl calls it about once a second while it waits.
  static int is_cancelled(void* request, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<const Request*>(request)->cancelled();
  }

  // Left to curl_easy_init, the global set-up would race between threads; a static runs it once.
  static CURL* new_handle() {
    [[maybe_unused]] static const CURLcode set_up = curl_global_init(CURL_GLOBAL_DEFAULT);
    return curl_easy_init();
  }

  std::shared_ptr<CURL> curl_{new_handle(), curl_easy_cleanup};
  std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
};
#endif

struct Options {
  std::string url = detail::environment("ASKTELL_URL", "http://127.0.0.1:8000");
  std::string token = detail::environment("ASKTELL_TOKEN", "");
  std::string worker;          // this machine's name on the dashboard
  double retry_seconds = 300;  // how long a call keeps trying while the server is away
  std::function<void(const std::string&)> warn = [](const std::string& message) {
    std::fprintf(stderr, "asktell: %s\n", message.c_str());
  };
#ifndef ASKTELL_NO_CURL
  Transport transport = CurlTransport();
#else
  Transport transport;
#endif
  // The folder in which results wait for the server. Empty keeps them in memory alone.
  std::filesystem::path outbox = detail::default_outbox();
};

struct Trial {
  std::int64_t id = 0;
  std::int32_t seed = 0;  // for the simulation's own dice
  Json params;
  std::string uid;     // of the session that it came from
  std::string ticket;  // keeps its result from being recorded against other parameters
  Json opponent;       // in self-play, the other side's parameters; else null
};

// One worker's link to a session. Calls block; make them from one thread at a time.
// A call that fails returns false or nothing, and error() says why.
class Session {
 public:
  explicit Session(Options options = {}) : options_(std::move(options)), outbox_(options_.outbox) {
    while (!options_.url.empty() && options_.url.back() == '/') options_.url.pop_back();
  }

  // Hands back the trials that are still held, so that their budget is free at once.
  ~Session() {
    stop();
    if (heart_.joinable()) heart_.join();
    if (!tell_untold()) return;
    Json::Array results;
    for (const auto& [id, ticket] : held_) {
      results.push_back(Json::Object{{"trial", id}, {"ticket", ticket}, {"skip", true}});
    }
    if (!results.empty()) send(post(path_ + "/tell", {{"uid", uid_}, {"results", results}}));
  }

  // Creates the session that `definition` (JSON) describes, or joins it if it exists.
  [[nodiscard]] bool open(const std::string& definition) {
    return start(call(request("POST", "/v1/sessions", definition)));
  }

  [[nodiscard]] bool join(const std::string& name) {
    return start(call(request("GET", "/v1/sessions/" + name)));
  }

  // The next trial; waits while the session is paused or its budget is out on lease.
  // Nothing, with an empty error(), once the session has finished or stop() was called.
  std::optional<Trial> ask() {
    Json::Object body;
    if (!options_.worker.empty()) body["worker"] = options_.worker;
    error_.clear();
    while (!stopped_ && tell_untold()) {
      const std::string uid = uid_;
      body["uid"] = uid;
      const Json reply = call(post(path_ + "/ask", body));
      if (const int status = status_; status == 404 || status == 409) {
        const std::string refusal = error_;
        if (!rejoin()) break;
        if (status == 404 ? pause(0.25) : uid != uid_) continue;
        error_ = refusal;
      }
      if (!reply["trials"].items().empty()) return hold(reply["trials"][0]);
      if (reply["retry_after"].is_null() || !pause(reply["retry_after"].number())) break;
    }
    return {};
  }

  [[nodiscard]] bool tell(const Trial& trial, double value, const Json::Object& metrics = {}) {
    return report(trial, {{"value", value}, {"metrics", metrics}});
  }
  // For a session with goals or objectives, which works the value out itself.
  [[nodiscard]] bool tell_metrics(const Trial& trial, const Json::Object& metrics) {
    return report(trial, {{"metrics", metrics}});
  }
  // For a session with matches: how the games ended for the trial's own params.
  [[nodiscard]] bool tell_games(const Trial& trial, int wins, int draws, int losses) {
    return report(trial, {{"wins", wins}, {"draws", draws}, {"losses", losses}});
  }
  [[nodiscard]] bool fail(const Trial& trial, const std::string& why) {
    return report(trial, {{"error", why}});
  }
  [[nodiscard]] bool skip(const Trial& trial) { return report(trial, {{"skip", true}}); }

  // Any result that the API takes, such as one with "constraints" or "notes". If the server stays
  // away this returns false, and the result waits in the outbox for the next call or the next run.
  [[nodiscard]] bool report(const Trial& trial, Json::Object result) {
    const Json content = Json::Object{
        {"session_uid", trial.uid}, {"id", trial.id}, {"ticket", trial.ticket}, {"result", result}};
    const auto untold = result.count("skip") ? detail::Untold{content, {}} : outbox_.keep(content);
    const bool settled = tell_untold() && deliver(untold);
    // A restored session repeats its trials, so another worker may have told this one first.
    if (let_go(trial) && settled && status_ == 409) excuse(untold);
    if (!settled) {
      untold_.push_back(untold);
      error_ += untold.file.empty() ? "; the result waits in memory" : "; the result waits on disk";
    }
    return error_.empty();
  }

  // With early stopping: reports one round's value, or the curve's so far. If this returns true,
  // end the trial: it needs no tell. A report that does not get through is dropped.
  [[nodiscard]] bool should_stop(const Trial& trial, double step, double value) {
    return is_hopeless(trial, {{"step", step}, {"value", value}});
  }
  [[nodiscard]] bool should_stop_metrics(const Trial& trial, double step,
                                         const Json::Object& metrics) {
    return is_hopeless(trial, {{"step", step}, {"metrics", metrics}});
  }

  // The parameters to ship; null before any result. `where` picks from a front: "frame_ms<=16".
  Json best(const std::string& where = "") {
    if (!tell_untold()) return {};
    std::string query = where.empty() ? "" : "?where=";
    for (const unsigned char letter : where)
      query += {'%', "0123456789ABCDEF"[letter / 16], "0123456789ABCDEF"[letter % 16]};
    return call(request("GET", path_ + "/best" + query))["recommended"]["params"];
  }

  // The trials that no other beats, each with its "params" and "metrics"; empty after an error.
  Json::Array front() {
    Json::Array trials;
    if (!tell_untold()) return {};
    for (std::string cursor = "0";;) {
      const Json page = call(request("GET", path_ + "/front?cursor=" + cursor));
      if (page.is_null()) return {};
      trials.insert(trials.end(), page["items"].items().begin(), page["items"].items().end());
      if (page["next"].is_null()) return trials;
      cursor = page["next"].text();
    }
  }

  const std::string& error() const { return error_; }

  // For shutting down, from any thread: ends all waiting, retries, heartbeats and the request
  // under way. A later tell gets one attempt of a few seconds.
  void stop() {
    const std::lock_guard<std::mutex> lock(mutex_);
    stopped_ = true;
    wake_.notify_all();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  bool start(const Json& session) {
    if (!error_.empty()) return false;
    if (heart_.joinable()) {
      error_ = "this Session is open already";
      return false;
    }
    path_ = "/v1/sessions/" + session["name"].text();
    const double interval = (std::min)(session["lease_seconds"].number() / 3, 30.0);
    definition_ = session;
    uid_ = session["uid"].text();
    heart_ = std::thread([this, interval] {
      while (pause(interval)) beat();
    });
    untold_ = outbox_.read(uid_);
    tell_untold();
    error_.clear();  // the next call tries them again
    return true;
  }

  Trial hold(const Json& given) {
    const auto seed = static_cast<std::int32_t>(given["seed"].integer());
    Trial trial{given["id"].integer(), seed, given["params"], uid_, given["ticket"].text(),
                given["opponent"]};
    const std::lock_guard<std::mutex> lock(mutex_);
    held_.insert({trial.id, trial.ticket});
    return trial;
  }

  // One short attempt, and after a failure none for a while: the trial must not wait.
  bool is_hopeless(const Trial& trial, Json::Object fields) {
    if (Clock::now() < next_report_) return false;
    fields["trial"] = trial.id;
    fields["ticket"] = trial.ticket;
    Request outgoing =
        post(path_ + "/report", {{"uid", trial.uid}, {"reports", Json::Array{fields}}});
    const auto last = Clock::now() + std::chrono::seconds(5);
    outgoing.cancelled = [this, last] { return stopped_ || Clock::now() >= last; };
    const Response response = send(outgoing);
    const Json reply = detail::Parser::parse(response.body);
    if (const std::string fault = describe(response, reply); !fault.empty()) {
      warn("a report of trial " + std::to_string(trial.id) + " is dropped: " + fault);
      next_report_ = Clock::now() + std::chrono::seconds(10);
    }
    if (reply["stop"].items().empty()) return false;
    let_go(trial);
    return true;
  }

  // False if it was not held.
  bool let_go(const Trial& trial) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return held_.erase({trial.id, trial.ticket}) > 0;
  }

  // False if the server is still away.
  bool tell_untold() {
    while (!untold_.empty()) {
      if (!deliver(untold_.front())) return false;
      if (!error_.empty()) excuse(untold_.front());
      untold_.erase(untold_.begin());
    }
    return true;
  }

  // True once the result needs no more attempts: taken, dropped, or refused as error() says.
  bool deliver(const detail::Untold& untold) {
    const Json& content = untold.content;
    Json::Object result = content["result"].fields();
    result["trial"] = content["id"];
    if (!content["ticket"].text().empty()) result["ticket"] = content["ticket"];
    const Json::Object body{{"uid", content["session_uid"]}, {"results", Json::Array{result}}};
    Json reply = call(post(path_ + "/tell", body));
    if (status_ == 404 || status_ == 409) {
      const std::string refusal = error_;
      if (!rejoin()) return false;
      if (content["session_uid"].text() == uid_) {
        reply = call(post(path_ + "/tell", body));
      } else {
        error_ = refusal;
        excuse(untold);
      }
    }
    const bool refused = status_ == 404 || status_ == 409 || status_ == 413 || status_ == 422;
    if (!error_.empty() && !refused) return false;
    if (!reply["unknown"].items().empty() && !result.count("skip")) {
      error_ = "the session was restored, and no longer has that trial";
      excuse(untold);
    }
    detail::Outbox::discard(untold);
    return true;
  }

  // Makes a warning of error(), for a loss that need not stop the worker.
  void excuse(const detail::Untold& untold) {
    warn("the result of trial " + untold.content["id"].dump() + " is dropped: " + error_);
    error_.clear();
  }

  // Joins whichever session has the name now, if its trials mean the same. One that was deleted
  // gets a little time to be imported or created again.
  bool rejoin() {
    const auto deadline = Clock::now() + Seconds((std::min)(options_.retry_seconds, 10.0));
    Json found = call(request("GET", path_));
    while (status_ == 404 && Clock::now() < deadline && pause(0.25)) {
      found = call(request("GET", path_));
    }
    if (!error_.empty()) return false;
    if (found["uid"].text() == uid_) return true;
    for (const std::string field : {"space", "rules", "algorithm", "direction", "noisy", "goals",
                                    "shared_seeds", "objectives", "matches", "early_stopping"}) {
      if (found[field].dump() == definition_[field].dump()) continue;
      error_ = "HTTP 409: the session was deleted and made again with another '" + field + "'";
      return false;
    }
    warn("the session was deleted and made again; going on with the new one");
    const std::lock_guard<std::mutex> lock(mutex_);
    uid_ = found["uid"].text();
    held_.clear();
    return true;
  }

  // One that fails is not repeated: the next comes well before the lease ends.
  void beat() {
    std::unique_lock<std::mutex> lock(mutex_);
    if (held_.empty()) return;
    Json::Array ids;
    for (const auto& trial : held_) ids.push_back(trial.first);
    const Json::Object body{{"uid", uid_}, {"trials", ids}};
    lock.unlock();
    send(post(path_ + "/heartbeat", body));
  }

  Request post(const std::string& path, const Json::Object& body) const {
    return request("POST", path, Json(body).dump());
  }

  Request request(const std::string& method, const std::string& path, std::string body = "") const {
    Request made{method, options_.url + path, std::move(body), {}};
    const auto last = Clock::now() + std::chrono::seconds(stopped_ ? 5 : 0);
    made.cancelled = [this, last] { return stopped_ && Clock::now() >= last; };
    if (!options_.token.empty()) made.headers["Authorization"] = "Bearer " + options_.token;
    if (method == "POST") made.headers["Content-Type"] = "application/json";
    return made;
  }

  Response send(const Request& outgoing) const {
    return options_.transport ? options_.transport(outgoing) : Response{400, "no transport is set"};
  }

  // Every attempt carries the same key, so a request whose reply was lost is applied once.
  Json call(Request outgoing) {
    if (outgoing.method == "POST") outgoing.headers["Idempotency-Key"] = detail::random_key();
    const auto deadline = Clock::now() + Seconds(options_.retry_seconds);
    std::minstd_rand dice(std::random_device{}());
    for (int attempt = 0;; ++attempt) {
      const Response response = send(outgoing);
      const Json reply = detail::Parser::parse(response.body);
      status_ = response.status;
      error_ = describe(response, reply);
      if (error_.empty()) return reply;
      if (!worth_retrying(response.status) || Clock::now() > deadline) break;
      if (attempt == 0 && !stopped_) warn(error_ + "; trying again");
      // The jitter keeps a fleet from coming back all at once.
      const double delay = (std::min)(0.1 * std::pow(2.0, attempt), 5.0);
      if (!pause(std::uniform_real_distribution<double>(delay / 2, delay)(dice))) break;
    }
    return {};
  }

  void warn(const std::string& message) const {
    if (options_.warn) options_.warn(message);
  }

  static bool worth_retrying(int status) {
    return status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504);
  }

  // Empty for a success.
  std::string describe(const Response& response, const Json& reply) const {
    if (response.status == 0) return "no reply from " + options_.url + ": " + response.body;
    if (response.status / 100 == 2 && !reply.fields().empty()) return "";
    const std::string& detail = reply["detail"].text();
    return "HTTP " + std::to_string(response.status) + ": " +
           (detail.empty() ? response.body.substr(0, 200) : detail);
  }

  // False if stop() cut it short.
  bool pause(double seconds) {
    std::unique_lock<std::mutex> lock(mutex_);
    return !wake_.wait_for(lock, Seconds(seconds), [this] { return stopped_.load(); });
  }

  Options options_;
  detail::Outbox outbox_;
  std::vector<detail::Untold> untold_;
  Json definition_;
  std::string path_, error_;
  int status_ = 0;  // of the last reply
  Clock::time_point next_report_;
  std::thread heart_;
  std::condition_variable wake_;
  std::mutex mutex_;  // guards the members below
  std::string uid_;
  std::set<std::pair<std::int64_t, std::string>> held_;  // with tickets: a restore repeats ids
  std::atomic<bool> stopped_{false};
};

}  // namespace asktell
