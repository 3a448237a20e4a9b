"""One session on a real server, driven over plain HTTP."""

from testbed.servers import unique

UNIT = {"type": "float", "low": 0, "high": 1}
PLANE = {"x": UNIT, "y": UNIT}
ALGORITHMS = ["cma", "adam", "pso"]


def bowl(params):
    return (params["x"] - 0.7) ** 2 + (params["y"] - 0.2) ** 2


def refused(reply, status, *words):
    """Check that a reply is a problem document whose detail holds these words."""
    assert reply.status == status, reply.body
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.body["status"] == status
    assert all(word in reply.body["detail"] for word in words), reply.body["detail"]


class Remote:
    def __init__(self, server, **fields):
        self.server = server
        self.definition = {"name": unique(), "space": PLANE, "seed": 0, **fields}
        self.created = server.ok("POST", "/v1/sessions", self.definition)
        self.name = self.created["name"]
        self.path = f"/v1/sessions/{self.name}"

    def call(self, method, route="", body=None, headers=None):
        return self.server.call(method, self.path + route, body, headers)

    def get(self, route=""):
        return self.server.ok("GET", self.path + route)

    def post(self, route, body=None, headers=None):
        return self.server.ok("POST", self.path + route, body, headers)

    def patch(self, **fields):
        return self.server.ok("PATCH", self.path, fields)

    def ask(self, count=1):
        return self.post("/ask", {"count": count})["trials"]

    def tell(self, trial, **result):
        return self.post("/tell", {"results": [{"trial": trial["id"], **result}]})

    def run(self, total, objective=bowl, batch=1):
        """Ask and tell `total` trials, and return them. The objective gives a value or a result."""
        done = []
        while len(done) < total and (trials := self.ask(min(batch, total - len(done)))):
            outcomes = [objective(trial["params"]) for trial in trials]
            results = [
                {"trial": trial["id"], **(each if isinstance(each, dict) else {"value": each})}
                for trial, each in zip(trials, outcomes, strict=True)
            ]
            self.post("/tell", {"results": results})
            done += trials
        return done

    def counts(self):
        return {status: count for status, count in self.get()["counts"].items() if count}

    def trials(self, query=""):
        return self.get(f"/trials?limit=1000{query}")["items"]
