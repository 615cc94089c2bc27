"""Effective samples per CPU second of the latent-bias mixture, in Stan and in JAGS.

    python benchmarks/mixture_speed.py

Both get four chains and the same simulated trials. The time covers start-up, warm-up and writing the draws;
the effective sample size is the smallest bulk ESS among the model's parameters. It needs `jags` on the PATH.
"""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tare.domain.mixture import MixtureOptions
from tare.sampling.diagnostics import diagnose
from tare.sampling.mixture_model import MixtureData
from tare.sampling.progress import silent
from tare.sampling.sampler import Settings
from tare.sampling.toolchain import precompile

CHAINS, DRAWS, JAGS_DRAWS = 4, 5000, 25_000

JAGS_TRIALS = {
    "as published": """
        theta[i] ~ dnorm(effect, pow(tau, -2))
        beta[i] ~ dnorm(mu_beta, pow(tau_beta, -2))
        y[i] ~ dnorm(theta[i] + biased[i] * beta[i], pow(se[i], -2))""",
    "effects summed out": """
        y[i] ~ dnorm(effect + biased[i] * mu_beta, 1 / (se[i]^2 + tau^2 + biased[i] * tau_beta^2))""",
}
JAGS_MODEL = """model {
    effect ~ dnorm(0, 1)
    tau ~ dt(0, 4, 1) T(0,)
    mu_beta ~ dnorm(0, 4) T(0,)
    tau_beta ~ dt(0, 4, 1) T(0,)
    phi ~ dbeta(1, 4)
    gamma ~ dnorm(0, 1) T(0,)
    for (i in 1:length(y)) {
        biased[i] ~ dbern(%s)
        %s
    }
}"""


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def simulate(trials, scored):
    rng = np.random.default_rng(trials)
    se, score = rng.uniform(0.15, 0.6, trials), rng.integers(0, 4, trials).astype(float)
    biased = rng.random(trials) < 0.1 + 0.15 * score
    y = rng.normal(0.4, np.hypot(0.25, se)) + biased * rng.normal(0.5, 0.3, trials)
    return MixtureData(y, se, MixtureOptions(), score if scored else None)


def stan_rate(data):
    start = children_cpu()
    draws, diagnostics = data.sample(Settings(seed=1, draws=DRAWS), silent)
    return diagnostics.ess_bulk / (children_cpu() - start), list(draws), np.median(draws["effect"])


def jags_rate(data, trials_text, names):
    prevalence = "phi" if data.score is None else "ilogit(logit(phi) + gamma * score[i])"
    columns = {"y": data.y, "se": data.se} | ({} if data.score is None else {"score": data.score})
    script = ["model in model.bug", "data in data.R", f"compile, nchains({CHAINS})"]
    script += [f"parameters in seed{chain}, chain({chain + 1})" for chain in range(CHAINS)]
    script += ["initialize", "update 2000", *(f"monitor {name}" for name in names)]
    files = {
        "model.bug": JAGS_MODEL % (prevalence, trials_text),
        "data.R": "".join(f"{name} <- c({', '.join(map(str, v))})\n" for name, v in columns.items()),
        "script": "\n".join([*script, f"update {JAGS_DRAWS}", "coda *", "exit\n"]),
    }
    for chain in range(CHAINS):
        files[f"seed{chain}"] = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain + 1}\n'
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        start = children_cpu()
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        seconds = children_cpu() - start
        chains = [np.loadtxt(Path(folder, f"CODAchain{c + 1}.txt"), usecols=1) for c in range(CHAINS)]
    draws = list(np.reshape(chains, (CHAINS, len(names), JAGS_DRAWS)).swapaxes(0, 1))
    return diagnose(draws, 0, 1).ess_bulk / seconds, np.median(draws[0])


def main():
    precompile()
    print(f"| Trials | Form | Stan | {' | '.join(f'JAGS, {name}' for name in JAGS_TRIALS)} |")
    print("|---|---|---|---|---|")
    for trials in (10, 25, 100):
        for scored in (False, True):
            data = simulate(trials, scored)
            stan, names, effect = stan_rate(data)
            cells = [trials, "scored" if scored else "common", f"{stan:,.0f}"]
            for text in JAGS_TRIALS.values():
                jags, jags_effect = jags_rate(data, text, names)
                assert abs(jags_effect - effect) < 0.03, "the two samplers must fit the same model"
                cells.append(f"{jags:,.0f} (Stan {stan / jags:.1f}×)")
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
