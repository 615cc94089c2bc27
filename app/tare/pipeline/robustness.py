"""After the workshop: whether each method's conclusion survives other reasonable choices."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tare.domain.methods import Method
from tare.domain.options import Pooling
from tare.domain.result import Result
from tare.domain.robustness import Check, Conclusion, MethodRobustness, Refit, Robustness
from tare.domain.snapshot import Snapshot
from tare.pipeline.engine import INEXACT, Engine
from tare.pipeline.model import why_unbounded
from tare.pipeline.opinions import Panel
from tare.pipeline.priors import method_priors
from tare.pipeline.thresholds import find_thresholds
from tare.stats.arrays import Floats, Indices
from tare.stats.exact import solve
from tare.stats.one_trial import vary_each
from tare.stats.tipping import least_change

_MULTIPLES = np.array([0.5, 1, 1.5, 2, 3, 4, 5, 7, 10.0])


def robustness(snapshot: Snapshot, result: Result) -> Robustness:
    engine = Engine(snapshot)
    return Robustness(
        methods={method: _Checks(engine, method).run(result) for method in result.results},
        multiple_limit=_MULTIPLES[-1],
        thresholds=None if engine.model.unbounded else find_thresholds(engine),
    )


class _Checks:
    def __init__(self, engine: Engine, method: Method) -> None:
        self.engine, self.model, self.method = engine, engine.model, method
        self.priors = self.model.priors.by_method[method]
        self.problem = engine.problem(self.model.bias(self.priors))
        self.solution = solve(self.problem)
        self.effect = engine.interval(self.solution.posterior.effect[0])
        self.base = engine.conclusion(self.effect)
        self.trials = {trial.name: trial for trial in engine.snapshot.meta_analysis.trials}

    def run(self, result: Result) -> MethodRobustness:
        refits = [
            *self._without_each_trial(),
            *self._other_opinions(),
            *(
                result.tau_sensitivity.get(self.method)
                or self.engine.other_tau_priors(self.problem, self.base)
            ),
            *self._average_bias(),
            *self._low_risk_only(),
        ]
        multiple, tips_to = self._tipping()
        return MethodRobustness(
            effect=self.effect,
            conclusion=self.base,
            refits=tuple(refits),
            tipping_multiple=multiple,
            tips_to=tips_to,
        )

    def _without_each_trial(self) -> Iterator[Refit]:
        names = self.model.names
        if len(names) < 2:
            return
        # Only a trial that alone bounds one side can leave the effect unbounded.
        needed = {}
        if counts := self.model.counts:
            below = (counts.events_treat > 0) & (counts.events_ctrl < counts.n_ctrl)
            above = (counts.events_ctrl > 0) & (counts.events_treat < counts.n_treat)
            for name in (names[np.argmax(bounds)] for bounds in (below, above) if bounds.sum() == 1):
                needed[name] = why_unbounded([self.trials[other] for other in names if other != name]) or ""
        which = np.flatnonzero([name not in needed for name in names])
        quantiles, converged = vary_each(self.solution, which)
        fitted = {names[index]: row for row, index in enumerate(which)}
        for name in self.trials:
            if name in needed:
                yield Refit(check=Check.WITHOUT_TRIAL, label=name, note=needed[name])
            elif name in fitted:
                note = "" if converged[fitted[name]] else INEXACT
                yield self.engine.describe(
                    Check.WITHOUT_TRIAL, name, quantiles[fitted[name]], self.base, note
                )

    def _other_opinions(self) -> Iterator[Refit]:
        if self.method.strategy is None:
            return
        panel = self.model.panel
        assessors = sorted(
            {name for given in panel.answers.get(self.method.strategy, {}).values() for name in given}
        )
        if len(assessors) < 2:
            return
        for name in assessors:
            yield self._with(Check.WITHOUT_ASSESSOR, name, panel.only(set(panel.assessors) - {name}))
        for name in assessors:
            yield self._with(Check.ASSESSOR_ALONE, name, panel.only([name]))
        for pooling in Pooling:
            if pooling is not self.engine.snapshot.options.pooling:
                yield self._with(Check.POOLING, f"{pooling.capitalize()} pool", panel, pooling=pooling)

    def _with(self, check: Check, label: str, panel: Panel, **options: object) -> Refit:
        """Assessors rarely see every trial, so a trial left without an opinion keeps the whole panel's."""
        snapshot, whole, strategy = self.engine.snapshot, self.model.panel, self.method.strategy
        answers = {each: given | panel.answers[each] for each, given in whole.answers.items()}
        kept = len(whole.answers.get(strategy, {})) - len(panel.answers.get(strategy, {})) if strategy else 0
        note = f"Trials left without an opinion ({kept}) keep the whole panel's." if kept else ""
        changed = snapshot.model_copy(update={"options": snapshot.options.model_copy(update=options)})
        priors = method_priors(changed, Panel(answers), self.model.names, [self.method])
        if self.method in priors.unavailable:
            return Refit(check=check, label=label, note=priors.unavailable[self.method])
        problem = self.engine.problem(self.model.bias(priors.by_method[self.method]))
        return self.engine.refit(check, label, problem, self.base, note)

    def _average_bias(self) -> Iterator[Refit]:
        uses_evidence = self.method in (Method.EVIDENCE, Method.COMBINED, *self.model.priors.fallbacks)
        if uses_evidence and not self.engine.snapshot.options.average_bias_only:
            yield self._with(
                Check.AVERAGE_BIAS, Check.AVERAGE_BIAS.label, self.model.panel, average_bias_only=True
            )

    def _low_risk_only(self) -> Iterator[Refit]:
        trials = [self.trials[name] for name in self.model.names]
        if all(trial.profile is None for trial in trials):
            return
        low = np.array([trial.profile is not None and not trial.at_risk for trial in trials])
        kept = [trial for trial, keep in zip(trials, low, strict=True) if keep]
        label = f"{len(kept)} of {len(trials)} trials"
        if why := why_unbounded(kept) if kept else "No trial is at low risk on all three domains.":
            yield Refit(check=Check.LOW_RISK_ONLY, label=label, note=why)
        else:
            yield self.engine.refit(Check.LOW_RISK_ONLY, label, self.problem.only(low), self.base)

    def _tipping(self) -> tuple[float | None, Conclusion | None]:
        if not self.problem.bias_mean.any():
            return None, None

        def refit(_: Indices, multiple: Floats) -> Floats:
            return solve(replace(self.problem, bias_mean=multiple * self.problem.bias_mean)).posterior.effect

        base = refit(np.arange(1), np.zeros(1))[0]
        multiple, beyond = least_change(
            refit, 1, base, self.engine.decision_point, _MULTIPLES, tolerance=0.01
        )
        if np.isnan(multiple[0]):
            return None, None
        return float(multiple[0]), self.engine.conclusion(self.engine.interval(beyond[0]))
