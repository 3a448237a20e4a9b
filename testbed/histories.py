"""Give a session on a test server a history."""

from testbed.servers import unique

SQUARE = {name: {"type": "float", "low": -5, "high": 5} for name in ("x", "y")}


class History:
    def __init__(self, server, space=SQUARE, **fields):
        self.server = server
        body = {"name": unique(), "space": space, "algorithm": "random", "seed": 1, **fields}
        self.name = server.ok("POST", "/v1/sessions", body)["name"]
        self.path = f"/v1/sessions/{self.name}"

    def get(self, route=""):
        return self.server.ok("GET", self.path + route)

    def ask(self, count=1, worker=None):
        reply = self.server.ok("POST", f"{self.path}/ask", {"count": count, "worker": worker})
        return reply["trials"]

    def tell(self, results):
        self.server.ok("POST", f"{self.path}/tell", {"results": results})

    def play(self, game, count, batch=None, worker=None):
        """`game(params)` gives a value, or the fields of a result."""
        while count > 0 and (trials := self.ask(min(batch or count, count), worker)):
            outcomes = [game(trial["params"]) for trial in trials]
            fields = [each if isinstance(each, dict) else {"value": each} for each in outcomes]
            self.tell([{"trial": t["id"], **f} for t, f in zip(trials, fields, strict=True)])
            count -= len(trials)
        return self

    def play_values(self, values):
        remaining = iter(values)
        return self.play(lambda _: next(remaining), len(values))

    def advice(self):
        return {each["kind"]: each["text"] for each in self.get("/insights")["advice"]}
