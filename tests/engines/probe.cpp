// Drives the C++ client for test_clients.py: probe SCENARIO SESSION. Probe.cs does the same.
#include <iostream>

#include "asktell.hpp"

using asktell::Json;

struct GermanNumbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

// Tells back what it was given, so that the test can compare the two.
bool echo(asktell::Session& session) {
  while (const auto trial = session.ask()) {
    const Json& params = trial->params;
    std::cout << params.dump() << std::endl;
    const Json::Object metrics{{"count", params["count"].integer()},
                               {"flag", params["flag"].boolean() ? 1 : 0},
                               {"corner", params["grid"][1][0].number()},
                               {"seed", trial->seed}};
    if (!session.tell(*trial, params["x"].number(), metrics)) return false;
  }
  return session.error().empty();
}

bool outcomes(asktell::Session& session) {
  return session.fail(*session.ask(), "\"quoted\" \\ \n\t\x01 é 🐉") &&
         session.fail(*session.ask(), "garbled \xE9\xED\xA0\x80 \xF0\x9F") &&
         session.tell(*session.ask(), NAN) && session.tell(*session.ask(), -INFINITY, {{"a", NAN}}) &&
         session.skip(*session.ask()) &&
         session.report(*session.ask(), {{"value", 1}, {"constraints", Json::Array{0.5, -1}}});
}

// Keeps a trial until a line comes in, and tells only if that says so.
bool hold(asktell::Session& session) {
  const auto trial = session.ask();
  std::cout << "holding" << std::endl;
  std::string line;
  std::getline(std::cin, line);
  return line != "tell" || session.tell_metrics(*trial, {{"rate", 0.5}});
}

// Stops from another thread when a line comes in.
bool stop(asktell::Session& session) {
  std::thread stopper([&] {
    std::cin.get();
    session.stop();
  });
  const bool got_none = !session.ask();
  stopper.join();
  return got_none;
}

// Tells each trial's x, once a line has come in.
bool work(asktell::Session& session) {
  while (const auto trial = session.ask()) {
    std::cout << trial->id << std::endl;
    std::string line;
    std::getline(std::cin, line);
    if (!session.tell(*trial, trial->params["x"].number())) return false;
  }
  return session.error().empty();
}

// The side with the greater x wins three games of six.
bool duel(asktell::Session& session) {
  while (const auto trial = session.ask()) {
    const double theirs = trial->opponent.is_null() ? 0 : trial->opponent["x"].number();
    const int wins = trial->params["x"].number() > theirs ? 3 : 1;
    if (!session.tell_games(*trial, wins, 2, 4 - wins)) return false;
  }
  return session.error().empty();
}

bool trade(asktell::Session& session) {
  while (const auto trial = session.ask()) {
    const double x = trial->params["x"].number();
    if (!session.tell_metrics(*trial, {{"quality", x}, {"ms", 2 * x}})) return false;
  }
  std::cout << session.front().size() << " " << session.best("ms <= 4").dump() << std::endl;
  return session.error().empty();
}

// Each of 20 rounds gives the trial's x. Prints how many were not stopped.
bool race(asktell::Session& session) {
  while (const auto trial = session.ask()) {
    const double x = trial->params["x"].number();
    int round = 0;
    while (round < 20 && !session.should_stop(*trial, round, x)) ++round;
    std::cout << round << std::endl;
    if (round == 20 && !session.tell(*trial, x)) return false;
  }
  return session.error().empty();
}

int main(int, char** arguments) {
  std::locale::global(std::locale(std::locale::classic(), new GermanNumbers));
  asktell::Options options;
  options.worker = "probe";
  options.retry_seconds = std::atoi(asktell::detail::environment("RETRY_SECONDS", "300").c_str());
  asktell::Session session(options);
  const std::map<std::string, bool (*)(asktell::Session&)> scenarios{
      {"echo", echo}, {"outcomes", outcomes}, {"hold", hold}, {"stop", stop}, {"work", work},
      {"duel", duel}, {"trade", trade}, {"race", race}};
  if (session.join(arguments[2]) && scenarios.at(arguments[1])(session)) return 0;
  std::cerr << session.error() << std::endl;
  return 1;
}
