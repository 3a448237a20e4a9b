// Drives the C# client for test_clients.py: probe SCENARIO SESSION. probe.cpp does the same.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Threading.Tasks;
using AskTell;

static class Probe
{
    // Tells back what it was given, so that the test can compare the two.
    static async Task Echo(Session session)
    {
        Trial trial;
        while ((trial = await session.AskAsync()) != null)
        {
            Console.WriteLine(trial.Params);
            await session.TellAsync(trial, trial.Params["x"].Number, new Dictionary<string, double>
            {
                ["count"] = trial.Params["count"].Long,
                ["flag"] = trial.Params["flag"].Bool ? 1 : 0,
                ["corner"] = trial.Params["grid"][1][0].Number,
                ["seed"] = trial.Seed,
            });
        }
    }

    static async Task Outcomes(Session session)
    {
        await session.FailAsync(await session.AskAsync(), "\"quoted\" \\ \n\t\u0001 \u00e9 \U0001F409");
        await session.FailAsync(await session.AskAsync(), "garbled \ud83d");
        await session.TellAsync(await session.AskAsync(), double.NaN);
        var metrics = new Dictionary<string, double> { ["a"] = double.NaN };
        await session.TellAsync(await session.AskAsync(), double.NegativeInfinity, metrics);
        await session.SkipAsync(await session.AskAsync());
        var result = new Dictionary<string, object> { ["value"] = 1, ["constraints"] = new[] { 0.5, -1 } };
        await session.ReportAsync(await session.AskAsync(), result);
    }

    // Keeps a trial until a line comes in, and tells only if that says so.
    static async Task Hold(Session session)
    {
        var trial = await session.AskAsync();
        Console.WriteLine("holding");
        if (Console.ReadLine() == "tell")
            await session.TellAsync(trial, new Dictionary<string, double> { ["rate"] = 0.5 });
    }

    // Tells each trial's x, once a line has come in.
    static async Task Work(Session session)
    {
        Trial trial;
        while ((trial = await session.AskAsync()) != null)
        {
            Console.WriteLine(trial.Id);
            Console.ReadLine();
            await session.TellAsync(trial, trial.Params["x"].Number);
        }
    }

    // The side with the greater x wins three games of six.
    static async Task Duel(Session session)
    {
        Trial trial;
        while ((trial = await session.AskAsync()) != null)
        {
            var wins = trial.Params["x"].Number > (trial.Opponent?["x"].Number ?? 0) ? 3 : 1;
            await session.TellGamesAsync(trial, wins, 2, 4 - wins);
        }
    }

    static async Task Trade(Session session)
    {
        Trial trial;
        while ((trial = await session.AskAsync()) != null)
        {
            var x = trial.Params["x"].Number;
            await session.TellAsync(trial, new Dictionary<string, double> { ["quality"] = x, ["ms"] = 2 * x });
        }
        Console.WriteLine((await session.FrontAsync()).Count + " " + await session.BestAsync("ms <= 4"));
    }

    // Each of 20 rounds gives the trial's x. Prints how many were not stopped.
    static async Task Race(Session session)
    {
        Trial trial;
        while ((trial = await session.AskAsync()) != null)
        {
            var x = trial.Params["x"].Number;
            var round = 0;
            while (round < 20 && !await session.ShouldStopAsync(trial, round, x)) round++;
            Console.WriteLine(round);
            if (round == 20) await session.TellAsync(trial, x);
        }
    }

    static int Main(string[] arguments)
    {
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = new CultureInfo("de-DE");
        var seconds = int.Parse(Environment.GetEnvironmentVariable("RETRY_SECONDS") ?? "300");
        var options = new Options { Worker = "probe", RetryFor = TimeSpan.FromSeconds(seconds) };
        var scenarios = new Dictionary<string, Func<Session, Task>>
        {
            ["echo"] = Echo, ["outcomes"] = Outcomes, ["hold"] = Hold, ["work"] = Work, ["duel"] = Duel,
            ["trade"] = Trade, ["race"] = Race,
        };
        try
        {
            using (var session = Session.JoinAsync(arguments[1], options).GetAwaiter().GetResult())
                scenarios[arguments[0]](session).GetAwaiter().GetResult();
            return 0;
        }
        catch (AskTellException error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
