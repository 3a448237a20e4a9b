// Tunes a boss until players win half of their fights.
//
//   mcs -r:System.Net.Http AskTell.cs Example.cs -out:example.exe && mono example.exe
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using AskTell;

static class Example
{
    const string Definition = @"{
        ""name"": ""boss-csharp"", ""max_trials"": 60, ""seed"": 1,
        ""space"": {""damage"": {""type"": ""float"", ""low"": 1, ""high"": 100, ""start"": 80},
                    ""minions"": {""type"": ""int"", ""low"": 0, ""high"": 12}}}";

    // Stands in for the game: the share of 400 fights that the player wins.
    static double WinRate(Json parameters, int seed)
    {
        var threat = parameters["damage"].Number + 4 * parameters["minions"].Int;
        var dice = new Random(seed);
        return Enumerable.Range(0, 400).Count(_ => dice.NextDouble() < 30 / (30 + threat)) / 400.0;
    }

    static async Task Tune()
    {
        var options = new Options { Worker = "csharp-example" };  // reads ASKTELL_URL and ASKTELL_TOKEN
        using (var session = await Session.OpenAsync(Definition, options))
        {
            Trial trial;
            while ((trial = await session.AskAsync()) != null)
            {
                var rate = WinRate(trial.Params, trial.Seed);
                var metrics = new Dictionary<string, double> { ["win_rate"] = rate };
                await session.TellAsync(trial, Math.Abs(rate - 0.5), metrics);
            }
            Console.WriteLine(await session.BestAsync());
        }
    }

    static int Main()
    {
        try
        {
            Tune().GetAwaiter().GetResult();
            return 0;
        }
        catch (AskTellException error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
