import json

import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.core.experiments import paper2, tuning
from plantwatch.core.experiments.results import as_text
from plantwatch.core.loops.reactor_training import PAPER_SIZES, paper_runs


def test_a_small_rerun_has_every_part(monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.setitem(tuning.BUDGETS, "quick", tuning.SearchBudget(trials=1, epochs=4, rows=300))
    sizes = {name: values[-1:] for name, values in PAPER_SIZES.items()}
    runs, fresh = (paper_runs(seed, sizes, rows=200) for seed in (0, 1))
    done = []
    outcome = paper2.compare(runs, fresh, "quick", 2, lambda share, _: done.append(share))

    assert json.loads(json.dumps(outcome, allow_nan=False)) == outcome
    assert done == sorted(done)
    assert "does not estimate k01 and Cp" in as_text(outcome)
    overview, _, *learners, spread = outcome["sections"]
    scores = [float(row[-1].split()[0]) for row in overview["tables"][0]["rows"]]
    assert len(scores) == 9
    assert min(scores) > 0.4  # chance is 0.2
    for learner in learners:
        assert len(learner["tables"][0]["rows"]) == 5
        assert np.allclose(
            [np.sum(m["values"], axis=1) for m in learner["matrices"]], np.ones((6, 5)), atol=0.01
        )
    assert len(spread["charts"]) == 4


def test_an_unknown_budget_is_refused():
    with pytest.raises(InputError, match="quick or full"):
        paper2.run(budget="huge")
