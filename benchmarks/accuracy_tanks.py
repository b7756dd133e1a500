"""The two tanks: fresh runs, and the main story on one continuous stream, driven as the service does it."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from plantwatch import simulate
from plantwatch.core.detection.events.signature import alike
from plantwatch.core.simulators.runs import record, simulator, training_runs

STATES = ["normal", "F-1", "A-1", "F-2", "A-2"]
FIRST_KNOWN = STATES[:3]


def lessons(states, seed=0):
    """Eight plain runs of each state: the frames, and their labels."""
    runs = [
        simulate("two-tank", state, seed=seed + 100 * STATES.index(state) + n)
        for state in states
        for n in range(8)
    ]
    return runs, [run["label"] for run in runs]


def fresh(scenario, count, seed=10_000):
    return [simulate("two-tank", scenario, seed=seed + n) for n in range(count)]


def fresh_runs(new):
    monitor = new().fit(*lessons(STATES))
    runs = [run for n, state in enumerate(STATES) for run in fresh(state, 10, 10_000 + 100 * n)]
    result = pd.concat([monitor.predict(run).assign(truth=run["label"]) for run in runs])
    result = result[result["truth"] != "recovering"]
    figures = {
        f"macro-F1 of {column}": f1_score(result["truth"], result[column], labels=STATES, average="macro")
        for column in ("label", "closest")
    }
    figures["events in 100 normal runs"] = sum(len(monitor.events(run)) for run in fresh("normal", 100))

    runs, labels = lessons([state for state in STATES if state != "F-2"])
    monitor, (example, *others) = new().fit(runs, labels), fresh("F-2", 21)
    figures["F-2 one unknown event, of 20"] = sum(names(monitor.events(run)) == ["unknown"] for run in others)
    if events := monitor.events(example):
        first, last = example.index.get_indexer([events[0].start, events[0].end])
        monitor = new().fit([*runs, example], [*labels, monitor.lesson(example, first, last, "F-2")])
    figures["named after one, of 20"] = sum(names(monitor.events(run)) == ["F-2"] for run in others)
    return figures


def names(events):
    return [event.label for event in events]


class Story:
    """A running plant whose expert names an event without trimming it."""

    def __init__(self, new, seed):
        self.new, self.random = new, np.random.default_rng(seed)
        self.runs = training_runs("two-tank", FIRST_KNOWN)
        self.labels = [run["label"] for run in self.runs]
        self.monitor = new().fit(self.runs, self.labels)
        self.plant, self.watch = simulator("two-tank", seed), self.monitor.watch()
        self.seen = np.empty((0, len(self.monitor.tags)))
        self.play("normal")

    def play(self, scenario):
        """Inject a scenario and go on for about 300 s. Gives the episodes, and the label of each row."""
        values = record(self.plant, self.random.integers(280, 380), {0: scenario})[
            self.monitor.tags
        ].to_numpy()
        self.seen = np.vstack([self.seen, values])
        labels = self.watch.push(values).label
        return self.watch.take_closed() + self.watch.open, labels

    def teach(self, episode, name):
        start = episode.first - self.monitor.memory
        frame = pd.DataFrame(self.seen[start:], columns=self.monitor.tags)
        self.runs.append(frame)
        self.labels.append(self.monitor.lesson(frame, episode.first - start, episode.last - start, name))
        self.monitor = self.new().fit(self.runs, self.labels, previous=self.monitor)
        self.watch.switch(self.monitor, self.seen[-self.monitor.memory :])


def story(new, seed):
    """Whether each step of the story went as it should."""
    told, steps = Story(new, seed), {}
    episodes, labels = told.play("F-1")
    steps["F-1 within 10 s, one event"] = "F-1" in labels[:10] and names(episodes) == ["F-1"]
    for scenario in "F-2", "A-2":
        episodes, _ = told.play(scenario)
        steps[f"{scenario} one unknown event"] = names(episodes) == ["unknown"]
        if episodes:
            told.teach(episodes[0], scenario)
        episodes, _ = told.play(scenario)
        steps[f"{scenario} named after one"] = names(episodes) == [scenario]
    if names(episodes) == ["unknown"]:
        told.teach(episodes[0], "A-2")
        episodes, _ = told.play("A-2")
    steps["A-2 named after at most two"] = names(episodes) == ["A-2"]
    steps["A-1 still named"] = names(told.play("A-1")[0]) == ["A-1"]
    return steps


def stories(new, count=10):
    told = pd.DataFrame([story(new, seed) for seed in range(1, count + 1)])
    return {f"{step}, of {count}": int(went_well) for step, went_well in told.sum().items()}


def other_scenarios(new):
    """The eight scenarios that the demo plant does not know at first, five times each."""
    runs = training_runs("two-tank", FIRST_KNOWN)
    monitor = new().fit(runs, [run["label"] for run in runs])
    scenarios = [name for name in simulator("two-tank").scenarios if name not in FIRST_KNOWN]
    single, signatures = 0, []
    for scenario in scenarios:
        for run in fresh(scenario, 5):
            watch = monitor.watch()
            watch.push(run[monitor.tags].to_numpy())
            watch.finish()
            episodes = watch.take_closed()
            single += names(episodes) == ["unknown"]
            signatures += [(scenario, episode.signature) for episode in episodes[:1]]
    pairs = np.array(
        [(a == b, alike(x, y)) for n, (a, x) in enumerate(signatures) for b, y in signatures[:n]]
    )
    return {
        f"one unknown event, of {5 * len(scenarios)}": single,
        "recurrences alike": pairs[pairs[:, 0], 1].mean(),
        "different scenarios alike": pairs[~pairs[:, 0], 1].mean(),
    }
