// Tunes a boss until players win half of their fights.
//
//   g++ -std=c++17 -pthread example.cpp -lcurl -o example && ./example
#include <iostream>
#include <random>

#include "asktell.hpp"

// Stands in for the game: the share of 400 fights that the player wins.
double win_rate(const asktell::Json& params, int seed) {
  const double threat = params["damage"].number() + 4 * params["minions"].number();
  std::mt19937 dice(seed);
  return std::binomial_distribution<int>(400, 30 / (30 + threat))(dice) / 400.0;
}

int main() {
  asktell::Options options;  // reads ASKTELL_URL and ASKTELL_TOKEN
  options.worker = "cpp-example";
  asktell::Session session(options);

  if (session.open(R"({
        "name": "boss-cpp", "max_trials": 60, "seed": 1,
        "space": {"damage": {"type": "float", "low": 1, "high": 100, "start": 80},
                  "minions": {"type": "int", "low": 0, "high": 12}}})")) {
    while (const auto trial = session.ask()) {
      const double rate = win_rate(trial->params, trial->seed);
      if (!session.tell(*trial, std::abs(rate - 0.5), {{"win_rate", rate}})) break;
    }
  }
  if (!session.error().empty()) {
    std::cerr << session.error() << "\n";
    return 1;
  }
  std::cout << session.best().dump() << "\n";
}
