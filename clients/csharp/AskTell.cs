// The asktell client for .NET Standard 2.1 (Unity, Godot), in one file: see docs/engines.md.
using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using Fields = System.Collections.Generic.Dictionary<string, object>;
using Metrics = System.Collections.Generic.Dictionary<string, double>;

namespace AskTell
{
    public sealed class Options
    {
        public string Url = Environment.GetEnvironmentVariable("ASKTELL_URL");
        public string Token = Environment.GetEnvironmentVariable("ASKTELL_TOKEN");
        /// <summary>This machine's name on the dashboard.</summary>
        public string Worker = Environment.MachineName;
        /// <summary>How long a call keeps trying while the server is away.</summary>
        public TimeSpan RetryFor = TimeSpan.FromMinutes(5);
        public Action<string> Warn = message => Console.Error.WriteLine("asktell: " + message);
        /// <summary>Replaces the network stack, for a proxy or a private certificate.</summary>
        public HttpMessageHandler Handler;
        /// <summary>The folder in which results wait for the server. Null keeps them in memory alone.</summary>
        public string Outbox = AskTell.Outbox.DefaultFolder();
    }

    public sealed class AskTellException : Exception
    {
        /// <summary>The HTTP status, or 0 if the server could not be reached.</summary>
        public int Status { get; }

        internal AskTellException(int status, string message) : base(message) { Status = status; }

        internal bool WorthRetrying => new[] { 0, 408, 429, 502, 503, 504 }.Contains(Status);
        internal bool RefusesResult => !SessionGone && new[] { 404, 409, 413, 422 }.Contains(Status);
        internal bool SessionGone;
    }

    public sealed class Trial
    {
        public long Id { get; internal set; }
        /// <summary>For the simulation's own dice.</summary>
        public int Seed { get; internal set; }
        public Json Params { get; internal set; }
        /// <summary>In self-play, the other side's parameters; else null.</summary>
        public Json Opponent { get; internal set; }
        internal string Uid, Ticket;
    }

    /// <summary>A worker's link to a session. Any number of tasks may share it.</summary>
    public sealed class Session : IDisposable
    {
        // The fields that say what a worker is given and what it has to measure.
        static readonly string[] Meaning =
        {
            "space", "rules", "algorithm", "direction", "noisy", "shared_seeds",
            "goals", "objectives", "matches", "early_stopping",
        };

        readonly Connection connection;
        readonly string path;
        readonly Options options;
        readonly Outbox outbox;
        readonly HashSet<Trial> held = new HashSet<Trial>();
        readonly ConcurrentQueue<Untold> untold;
        readonly Stopwatch age = Stopwatch.StartNew();
        long nextReport;  // in milliseconds of that
        volatile Json definition;

        string Uid => definition["uid"].Text;

        Session(Connection connection, Json session, Options options)
        {
            this.connection = connection;
            this.options = options;
            definition = session;
            outbox = new Outbox(options.Outbox);
            untold = new ConcurrentQueue<Untold>(outbox.Read(Uid));
            path = "/v1/sessions/" + session["name"].Text;
            var interval = TimeSpan.FromSeconds(Math.Min(session["lease_seconds"].Number / 3, 30));
            Task.Run(() => KeepLeases(interval));
        }

        /// <summary>Creates the session that the JSON describes, or joins it if it exists.</summary>
        public static Task<Session> OpenAsync(
            string definition, Options options = null, CancellationToken cancel = default(CancellationToken))
            => Start("/v1/sessions", definition, options ?? new Options(), cancel);

        public static Task<Session> JoinAsync(
            string name, Options options = null, CancellationToken cancel = default(CancellationToken))
            => Start("/v1/sessions/" + Uri.EscapeDataString(name), null, options ?? new Options(), cancel);

        /// <summary>The next trial, or null once the session has finished. Waits while the
        /// session is paused or its budget is out on lease.</summary>
        public async Task<Trial> AskAsync(CancellationToken cancel = default(CancellationToken))
        {
            while (true)
            {
                await TellUntold(cancel).ConfigureAwait(false);
                var body = new Fields { ["worker"] = options.Worker };
                var reply = await Post("/ask", Uid, body, cancel).ConfigureAwait(false);
                if (reply == null) continue;
                if (reply["trials"].Count > 0) return Hold(reply["trials"][0], reply["uid"].Text);
                if (!reply.Has("retry_after")) return null;
                var delay = TimeSpan.FromSeconds(reply["retry_after"].Number);
                await connection.Pause(delay, cancel).ConfigureAwait(false);
            }
        }

        public Task TellAsync(Trial trial, double value, Metrics metrics = null)
            => ReportAsync(trial, new Fields { ["value"] = value, ["metrics"] = metrics ?? new Metrics() });

        /// <summary>For a session with goals or objectives, which works the value out itself.</summary>
        public Task TellAsync(Trial trial, Metrics metrics)
            => ReportAsync(trial, new Fields { ["metrics"] = metrics });

        /// <summary>For a session with matches: how the games ended for the trial's own Params.</summary>
        public Task TellGamesAsync(Trial trial, int wins, int draws, int losses)
            => ReportAsync(trial, new Fields { ["wins"] = wins, ["draws"] = draws, ["losses"] = losses });

        public Task FailAsync(Trial trial, string why) => ReportAsync(trial, new Fields { ["error"] = why });

        public Task SkipAsync(Trial trial) => ReportAsync(trial, new Fields { ["skip"] = true });

        /// <summary>Any result that the API takes, such as one with "constraints" or "notes". If the server
        /// stays away this throws, and the result waits in the outbox for the next call or the next run.</summary>
        public async Task ReportAsync(Trial trial, Fields result)
        {
            var content = new Fields
            {
                ["session_uid"] = trial.Uid, ["id"] = trial.Id, ["ticket"] = trial.Ticket, ["result"] = result,
            };
            var waiting = new Untold { Content = Json.TryParse(Json.Write(content)) };
            if (!result.ContainsKey("skip")) outbox.Keep(waiting);
            bool isFirst;
            lock (held) isFirst = held.Contains(trial);
            try
            {
                await TellUntold(CancellationToken.None).ConfigureAwait(false);
                await Deliver(waiting, CancellationToken.None).ConfigureAwait(false);
            }
            catch (AskTellException error) when (!error.RefusesResult)
            {
                untold.Enqueue(waiting);
                var place = waiting.File == null ? "in memory" : "on disk";
                throw new AskTellException(error.Status, $"{error.Message}; the result waits {place}");
            }
            // A restored session repeats its trials, so another worker may have told this one first.
            catch (AskTellException error) when (error.Status == 409 && isFirst) { WarnDropped(waiting, error.Message); }
            finally { lock (held) held.Remove(trial); }
        }

        /// <summary>With early stopping: reports one round's value, or the curve's so far. If this gives
        /// true, end the trial: it needs no tell. A report that does not get through is dropped.</summary>
        public Task<bool> ShouldStopAsync(Trial trial, double step, double value)
            => IsHopeless(trial, new Fields { ["step"] = step, ["value"] = value });

        public Task<bool> ShouldStopAsync(Trial trial, double step, Metrics metrics)
            => IsHopeless(trial, new Fields { ["step"] = step, ["metrics"] = metrics });

        /// <summary>The parameters to ship, or null before any result.</summary>
        public Task<Json> BestAsync(CancellationToken cancel = default(CancellationToken))
            => BestAsync("", cancel);

        /// <summary>Picks from the front by a condition such as "frame_ms&lt;=16".</summary>
        public async Task<Json> BestAsync(string where, CancellationToken cancel = default(CancellationToken))
        {
            await TellUntold(cancel).ConfigureAwait(false);
            var query = string.IsNullOrEmpty(where) ? "" : "?where=" + Uri.EscapeDataString(where);
            var best = await connection.Call(path + "/best" + query, null, cancel).ConfigureAwait(false);
            return best.Has("recommended") ? best["recommended"]["params"] : null;
        }

        /// <summary>The trials that no other beats, each with its "params" and "metrics".</summary>
        public async Task<List<Json>> FrontAsync(CancellationToken cancel = default(CancellationToken))
        {
            await TellUntold(cancel).ConfigureAwait(false);
            var trials = new List<Json>();
            for (var cursor = "0"; cursor != null;)
            {
                var page = await connection.Call(path + "/front?cursor=" + cursor, null, cancel).ConfigureAwait(false);
                trials.AddRange(page["items"].Items);
                cursor = page.Has("next") ? page["next"].Text : null;
            }
            return trials;
        }

        /// <summary>Ends all waiting, and hands back the trials that are still held.</summary>
        public void Dispose()
        {
            Func<Trial, object> skip = trial
                => new Fields { ["trial"] = trial.Id, ["ticket"] = trial.Ticket, ["skip"] = true };
            SendForHeld("/tell", "results", skip).Wait(TimeSpan.FromSeconds(5));
            lock (held) held.Clear();
            connection.Dispose();
        }

        static async Task<Session> Start(string path, string body, Options options, CancellationToken cancel)
        {
            var connection = new Connection(options);
            try
            {
                var definition = await connection.Call(path, body, cancel).ConfigureAwait(false);
                var session = new Session(connection, definition, options);
                try { await session.TellUntold(cancel).ConfigureAwait(false); }
                catch (AskTellException) { }  // the next call tries them again
                return session;
            }
            catch
            {
                connection.Dispose();
                throw;
            }
        }

        Trial Hold(Json given, string uid)
        {
            var trial = new Trial
            {
                Id = given["id"].Long, Seed = given["seed"].Int, Params = given["params"], Uid = uid,
                Ticket = given["ticket"].Text, Opponent = given.Has("opponent") ? given["opponent"] : null,
            };
            lock (held)
            {
                held.RemoveWhere(other => other.Uid != uid);
                held.Add(trial);
            }
            return trial;
        }

        // One short attempt, and after a failure none for a while: the trial must not wait.
        async Task<bool> IsHopeless(Trial trial, Fields report)
        {
            if (age.ElapsedMilliseconds < Interlocked.Read(ref nextReport)) return false;
            report["trial"] = trial.Id;
            report["ticket"] = trial.Ticket;
            var body = Json.Write(new Fields { ["uid"] = trial.Uid, ["reports"] = new[] { report } });
            try
            {
                using (var limit = new CancellationTokenSource(TimeSpan.FromSeconds(5)))
                {
                    var reply = await connection.Send(path + "/report", body, null, limit.Token).ConfigureAwait(false);
                    if (reply["stop"].Count == 0) return false;
                }
            }
            catch (Exception error) when (error is AskTellException || error is OperationCanceledException)
            {
                options.Warn?.Invoke($"a report of trial {trial.Id} is dropped: {error.Message}");
                Interlocked.Exchange(ref nextReport, age.ElapsedMilliseconds + 10000);
                return false;
            }
            lock (held) held.Remove(trial);
            return true;
        }

        async Task TellUntold(CancellationToken cancel)
        {
            Untold result;
            while (untold.TryDequeue(out result))
            {
                try { await Deliver(result, cancel).ConfigureAwait(false); }
                catch (AskTellException error) when (error.RefusesResult) { WarnDropped(result, error.Message); }
                catch
                {
                    untold.Enqueue(result);
                    throw;
                }
            }
        }

        // Its file goes once the result needs no more attempts: taken, dropped or refused.
        async Task Deliver(Untold result, CancellationToken cancel)
        {
            var content = result.Content;
            var told = content["result"].ToFields();
            told["trial"] = content["id"];
            if (content.Has("ticket")) told["ticket"] = content["ticket"];
            var body = new Fields { ["results"] = new[] { told } };
            try
            {
                var reply = await Post("/tell", content["session_uid"].Text, body, cancel).ConfigureAwait(false);
                if (reply == null)
                    WarnDropped(result, "HTTP 409: its session was deleted and made again");
                else if (reply.Has("unknown") && reply["unknown"].Count > 0 && !told.ContainsKey("skip"))
                    WarnDropped(result, "the session was restored, and no longer has that trial");
            }
            catch (AskTellException error) when (error.RefusesResult)
            {
                Outbox.Discard(result);
                throw;
            }
            Outbox.Discard(result);
        }

        void WarnDropped(Untold result, string why)
            => options.Warn?.Invoke($"the result of trial {result.Content["id"]} is dropped: {why}");

        // Null if the session with this uid has been replaced by one that this worker can serve.
        async Task<Json> Post(string route, string uid, Fields fields, CancellationToken cancel)
        {
            var body = Json.Write(new Fields(fields) { ["uid"] = uid });
            try { return await connection.Call(path + route, body, cancel).ConfigureAwait(false); }
            catch (AskTellException error) when (error.Status == 404 || error.Status == 409) { }
            await Rejoin(cancel).ConfigureAwait(false);
            return uid == Uid ? await connection.Call(path + route, body, cancel).ConfigureAwait(false) : null;
        }

        // Joins whichever session has the name now, if its trials mean the same. One that was deleted
        // gets a little time to be imported or created again.
        async Task Rejoin(CancellationToken cancel)
        {
            var clock = Stopwatch.StartNew();
            Json found = null;
            while (found == null)
            {
                try { found = await connection.Call(path, null, cancel).ConfigureAwait(false); }
                catch (AskTellException error) when (error.Status == 404)
                {
                    error.SessionGone = true;
                    if (clock.Elapsed.TotalSeconds >= Math.Min(options.RetryFor.TotalSeconds, 10)) throw;
                }
                if (found == null) await connection.Pause(TimeSpan.FromSeconds(0.25), cancel).ConfigureAwait(false);
            }
            if (found["uid"].Text == Uid) return;
            var changed = Meaning.FirstOrDefault(field => !Json.SameField(found, definition, field));
            if (changed != null)
            {
                var message = $"HTTP 409: the session was deleted and made again with another '{changed}'";
                throw new AskTellException(409, message) { SessionGone = true };
            }
            options.Warn?.Invoke("the session was deleted and made again; going on with the new one");
            definition = found;
        }

        // Ends, cancelled, when the connection is disposed.
        async Task KeepLeases(TimeSpan interval)
        {
            while (true)
            {
                await connection.Pause(interval, CancellationToken.None).ConfigureAwait(false);
                await SendForHeld("/heartbeat", "trials", trial => trial.Id).ConfigureAwait(false);
            }
        }

        // One attempt is enough: another heartbeat follows, and a lease runs out by itself.
        async Task SendForHeld(string route, string field, Func<Trial, object> describe)
        {
            Trial[] trials;
            lock (held) trials = held.ToArray();
            if (trials.Length == 0) return;
            var body = Json.Write(new Fields { ["uid"] = trials[0].Uid, [field] = trials.Select(describe) });
            try { await connection.Send(path + route, body, null, CancellationToken.None).ConfigureAwait(false); }
            catch (AskTellException) { }
        }
    }

    // A result that the server has not acknowledged, and its file, if one could be written.
    sealed class Untold
    {
        public Json Content;  // session_uid, id, ticket and result
        public string File;
    }

    // One file for each untold result, named UID.RANDOM.json. Processes need no lock: a file appears
    // whole, by a rename, and if two tell it the server counts the second as a duplicate.
    sealed class Outbox
    {
        readonly string[] folders;

        // The second folder is for a machine whose home is read-only.
        public Outbox(string folder)
        {
            folders = string.IsNullOrEmpty(folder) ? new string[0] : new[] { folder, "asktell-outbox" };
        }

        // Where the Python SDK keeps untold results too, so that either client can tell the other's.
        public static string DefaultFolder()
        {
            var home = Variable("HOME") ?? ".";
            var state = RuntimeInformation.IsOSPlatform(OSPlatform.Windows) ? Variable("LOCALAPPDATA") ?? "."
                : RuntimeInformation.IsOSPlatform(OSPlatform.OSX) ? home + "/Library/Application Support"
                : Variable("XDG_STATE_HOME") ?? home + "/.local/state";
            return Variable("ASKTELL_OUTBOX") ?? Path.Combine(state, "asktell", "outbox");
        }

        public void Keep(Untold result)
        {
            var bytes = Encoding.UTF8.GetBytes(result.Content.ToString());
            var name = Uri.EscapeDataString(result.Content["session_uid"].Text) + "." + Guid.NewGuid();
            foreach (var folder in folders)
            {
                var path = Path.Combine(folder, name);
                OnDisk(() =>
                {
                    Directory.CreateDirectory(folder);
                    using (var file = File.Create(path + ".part"))
                    {
                        file.Write(bytes, 0, bytes.Length);
                        file.Flush(true);
                    }
                    File.Move(path + ".part", path + ".json");
                    result.File = path + ".json";
                });
                if (result.File != null) return;
                OnDisk(() => File.Delete(path + ".part"));
            }
        }

        public IEnumerable<Untold> Read(string uid)
        {
            var files = new List<string>();
            foreach (var folder in folders)
                OnDisk(() => files.AddRange(Directory.GetFiles(folder, Uri.EscapeDataString(uid) + ".*.json")));
            var found = new List<Untold>();
            foreach (var file in files)
                OnDisk(() => found.Add(new Untold { Content = Json.TryParse(File.ReadAllText(file)), File = file }));
            return found.Where(result => result.Content?.Has("result") == true);
        }

        public static void Discard(Untold result)
        {
            if (result.File != null) OnDisk(() => File.Delete(result.File));
        }

        // A disk that is full or read-only must not stop the work.
        static void OnDisk(Action action)
        {
            try { action(); }
            catch (Exception error) when (error is IOException || error is UnauthorizedAccessException) { }
        }

        static string Variable(string name)
        {
            var value = Environment.GetEnvironmentVariable(name);
            return string.IsNullOrEmpty(value) ? null : value;
        }
    }

    sealed class Connection : IDisposable
    {
        readonly Options options;
        readonly string url;
        readonly HttpClient http;
        readonly CancellationTokenSource closed = new CancellationTokenSource();

        public Connection(Options options)
        {
            this.options = options;
            url = string.IsNullOrEmpty(options.Url) ? "http://127.0.0.1:8000" : options.Url.TrimEnd('/');
            http = options.Handler == null ? new HttpClient() : new HttpClient(options.Handler, false);
            http.DefaultRequestHeaders.ExpectContinue = false;
            if (!string.IsNullOrEmpty(options.Token))
                http.DefaultRequestHeaders.Add("Authorization", "Bearer " + options.Token);
        }

        // Every attempt carries the same key, so a request whose reply was lost is applied once.
        public async Task<Json> Call(string path, string body, CancellationToken cancel)
        {
            var key = Guid.NewGuid().ToString();
            var dice = new Random(key.GetHashCode());
            var clock = Stopwatch.StartNew();
            for (var attempt = 0; ; attempt++)
            {
                try { return await Send(path, body, key, cancel).ConfigureAwait(false); }
                catch (AskTellException error) when (error.WorthRetrying && clock.Elapsed < options.RetryFor)
                {
                    if (attempt == 0) options.Warn?.Invoke(error.Message + "; trying again");
                }
                // The jitter keeps a fleet from coming back all at once.
                var delay = Math.Min(0.1 * Math.Pow(2, attempt), 5) * (1 + dice.NextDouble()) / 2;
                await Pause(TimeSpan.FromSeconds(delay), cancel).ConfigureAwait(false);
            }
        }

        // A GET if there is no body.
        public async Task<Json> Send(string path, string body, string key, CancellationToken cancel)
        {
            using (var request = new HttpRequestMessage(body == null ? HttpMethod.Get : HttpMethod.Post, url + path))
            {
                if (body != null) request.Content = new StringContent(body, Encoding.UTF8, "application/json");
                if (body != null && key != null) request.Headers.Add("Idempotency-Key", key);
                try
                {
                    using (var response = await http.SendAsync(request, cancel).ConfigureAwait(false))
                    {
                        var text = await response.Content.ReadAsStringAsync().ConfigureAwait(false);
                        return Read((int)response.StatusCode, text);
                    }
                }
                catch (Exception error) when (IsNetworkFault(error) && !cancel.IsCancellationRequested)
                {
                    throw new AskTellException(0, $"no reply from {url}: {error.GetBaseException().Message}");
                }
            }
        }

        public async Task Pause(TimeSpan delay, CancellationToken cancel)
        {
            using (var either = CancellationTokenSource.CreateLinkedTokenSource(cancel, closed.Token))
                await Task.Delay(delay, either.Token).ConfigureAwait(false);
        }

        public void Dispose()
        {
            closed.Cancel();
            http.Dispose();
        }

        // HttpClient reports a timeout as a cancellation, and Mono lets a WebException through.
        static bool IsNetworkFault(Exception error)
            => error is HttpRequestException || error is IOException
                || error is System.Net.WebException || error is OperationCanceledException;

        static Json Read(int status, string text)
        {
            var reply = Json.TryParse(text);
            if (status / 100 == 2 && reply != null) return reply;
            var start = text.Substring(0, Math.Min(text.Length, 200));
            var detail = reply?.Has("detail") == true ? reply["detail"].Text : start;
            throw new AskTellException(status, $"HTTP {status}: {detail}");
        }
    }

    /// <summary>A JSON value. .NET Standard has no reader, and Unity and Godot share none.</summary>
    public sealed class Json
    {
        // A string, a mark, a word or a number, right where the last one ended.
        static readonly Regex Token = new Regex(@"\G\s*(""(?>[^""\\]+|\\.)*""|[\[\]{},:]|[-+.\w]+)");
        static readonly Regex NeedsEscape = new Regex(@"[^ -~]|[""\\]");
        // The player's locale may write 0.5 as "0,5".
        static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;
        readonly object value;

        Json(object value) { this.value = value; }

        public bool IsNull => value == null;
        public bool Bool => As<bool>("true or false");
        public double Number => As<double>("a number");
        public float Float => (float)Number;
        public int Int => Convert.ToInt32(Number);
        public long Long => Convert.ToInt64(Number);
        public string Text => As<string>("text");
        public IReadOnlyList<Json> Items => As<List<Json>>("a list");
        public int Count => Items.Count;
        public Json this[int index] => Items[index];
        public Json this[string name] => As<Dictionary<string, Json>>("an object").TryGetValue(name, out var field)
            ? field : throw new KeyNotFoundException($"there is no field \"{name}\"");

        public bool Has(string name)
            => value is Dictionary<string, Json> fields && fields.TryGetValue(name, out var field) && !field.IsNull;

        public override string ToString() => Write(value);

        internal Fields ToFields()
            => As<Dictionary<string, Json>>("an object").ToDictionary(pair => pair.Key, pair => (object)pair.Value);

        internal static bool SameField(Json one, Json other, string name)
            => one.Has(name) ? other.Has(name) && one[name].Same(other[name]) : !other.Has(name);

        bool Same(Json other)
            => value is Dictionary<string, Json> fields && other.value is Dictionary<string, Json> others
                ? fields.Keys.Union(others.Keys).All(name => SameField(this, other, name))
                : ToString() == other.ToString();

        T As<T>(string kind) => value is T held ? held : throw new InvalidCastException($"{this} is not {kind}");

        internal static string Write(object item)
        {
            if (item == null) return "null";
            if (item is bool flag) return flag ? "true" : "false";
            if (item is string text) return "\"" + NeedsEscape.Replace(text, Escape) + "\"";
            if (item is Json) return item.ToString();
            if (item is IDictionary fields)
            {
                var pairs = fields.Keys.Cast<string>().Select(name => Write(name) + ":" + Write(fields[name]));
                return "{" + string.Join(",", pairs) + "}";
            }
            if (item is IEnumerable items) return "[" + string.Join(",", items.Cast<object>().Select(Write)) + "]";
            var number = Convert.ToDouble(item, Invariant);
            return double.IsNaN(number) || double.IsInfinity(number) ? "null" : number.ToString("G17", Invariant);
        }

        static string Escape(Match character) => "\\u" + ((int)character.Value[0]).ToString("x4");

        // For the server's replies: null for what is cut short or is not JSON, such as a proxy's page.
        internal static Json TryParse(string text)
        {
            var tokens = new Queue<string>(Token.Matches(text).Cast<Match>().Select(match => match.Groups[1].Value));
            try { return Parse(tokens); }
            catch (FormatException) { return null; }
            catch (InvalidOperationException) { return null; }
        }

        static Json Parse(Queue<string> tokens)
        {
            var token = tokens.Dequeue();
            switch (token)
            {
                case "null": return new Json(null);
                case "true": return new Json(true);
                case "false": return new Json(false);
                case "[":
                    var items = new List<Json>();
                    while (HasMore(tokens, "]")) items.Add(Parse(tokens));
                    return new Json(items);
                case "{":
                    var fields = new Dictionary<string, Json>();
                    while (HasMore(tokens, "}"))
                    {
                        var name = Parse(tokens).Text;
                        tokens.Dequeue();
                        fields[name] = Parse(tokens);
                    }
                    return new Json(fields);
                default:
                    // Regex knows every escape that JSON has.
                    return token[0] == '"'
                        ? new Json(Regex.Unescape(token.Substring(1, token.Length - 2)))
                        : new Json(double.Parse(token, NumberStyles.Float, Invariant));
            }
        }

        static bool HasMore(Queue<string> tokens, string end)
        {
            var next = tokens.Peek();
            if (next == "," || next == end) tokens.Dequeue();
            return next != end;
        }
    }
}
