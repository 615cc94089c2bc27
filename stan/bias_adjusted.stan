// A random-effects meta-analysis in which each trial's bias has a known normal distribution
// (Rhodes et al. 2020).
//
//   apparent[i] ~ normal(effect + bias_mean[i], sqrt(tau^2 + bias_sd[i]^2))
//   counts:     events_ctrl[i]  ~ binomial_logit(n_ctrl[i], base[i]), with a flat prior on base[i]
//               events_treat[i] ~ binomial_logit(n_treat[i], base[i] + apparent[i])
//   estimates:  estimate[i] ~ normal(apparent[i], se[i]), with apparent[i] integrated out
//
// Each location is sampled as a standard score about the mean and SD that it would have, given tau, if the
// likelihood were normal. That removes the funnels for tiny and huge trials alike. It is only a change of
// variables, with its Jacobian: the posterior is the binomial model's own.
data {
  int<lower=1> N;
  int<lower=0, upper=1> binomial;
  array[N * binomial] int<lower=0> events_treat, n_treat, events_ctrl, n_ctrl;
  vector[N * (1 - binomial)] estimate, se;
  // On the analysis scale: a log ratio, or a difference.
  vector[N] bias_mean;
  vector<lower=0>[N] bias_sd;
  real<lower=0> effect_sd;
  // 1: uniform(0, scale). 2: half-normal(scale). 3: half-Cauchy(scale). 4: log tau^2 ~ normal(location, scale).
  int<lower=1, upper=4> tau_family;
  real<lower=0> tau_scale;
  real tau_location;
  int<lower=0, upper=1> keep_trial_effects;
}
transformed data {
  vector[N * binomial] treated = to_vector(n_treat), controls = to_vector(n_ctrl);
  vector[N * binomial] events_treated = to_vector(events_treat), events = events_treated + to_vector(events_ctrl);
  real tau_unit = tau_family == 4 ? exp(tau_location / 2) : tau_scale;
  vector[N] bias_variance = square(bias_sd);
  // The normal approximation, y ~ normal(apparent, sqrt(v)), and the baseline's given the apparent effect.
  vector[N] y, v;
  vector[N * binomial] base_intercept, base_slope, base_sd;
  if (binomial) {
    vector[N] yes_treat = events_treated + 0.5, no_treat = treated + 1 - yes_treat;
    vector[N] yes_ctrl = to_vector(events_ctrl) + 0.5, no_ctrl = controls + 1 - yes_ctrl;
    vector[N] v_treat = inv(yes_treat) + inv(no_treat), v_ctrl = inv(yes_ctrl) + inv(no_ctrl);
    y = log(yes_treat ./ no_treat) - log(yes_ctrl ./ no_ctrl);
    v = v_treat + v_ctrl;
    base_slope = -v_ctrl ./ v;
    base_intercept = log(yes_ctrl ./ no_ctrl) - base_slope .* y;
    base_sd = sqrt(v_treat .* v_ctrl ./ v);
  } else {
    y = estimate;
    v = square(se);
  }
  vector[N] corrected = y - bias_mean;
  vector[N] known_variance = v + bias_variance;
}
parameters {
  real<lower=0, upper=(tau_family == 1 ? 1 : positive_infinity())> tau_in_units;
  real effect_score;
  vector[N * binomial] apparent_score, base_score;
}
transformed parameters {
  real tau = tau_unit * tau_in_units;
  real effect;
  real effect_precision;
  {
    vector[N] weight = inv(known_variance + square(tau));
    effect_precision = sum(weight) + inv_square(effect_sd);
    effect = dot_product(weight, corrected) / effect_precision + effect_score * inv_sqrt(effect_precision);
  }
}
model {
  if (tau_family == 2) {
    tau_in_units ~ std_normal();
  } else if (tau_family == 3) {
    tau_in_units ~ cauchy(0, 1);
  } else if (tau_family == 4) {
    tau_in_units ~ lognormal(0, tau_scale / 2);
  }
  effect ~ normal(0, effect_sd);
  target += -0.5 * log(effect_precision);

  if (binomial) {
    // `shrinkage` is the conditional variance over the prior variance, so the Jacobian and the normal's
    // constant together come to its square root.
    vector[N] spread = sqrt(bias_variance + square(tau));
    vector[N] shrinkage = v ./ (known_variance + square(tau));
    vector[N] standardised = (corrected - effect) .* shrinkage .* spread ./ v + sqrt(shrinkage) .* apparent_score;
    vector[N] apparent = effect + bias_mean + spread .* standardised;
    vector[N] base = base_intercept + base_slope .* apparent + base_sd .* base_score;
    target += 0.5 * (sum(log(shrinkage)) - dot_self(standardised));
    // The binomial log likelihood, written out because that is twice as quick as binomial_logit.
    target += dot_product(events, base) + dot_product(events_treated, apparent)
              - dot_product(controls, log1p_exp(base)) - dot_product(treated, log1p_exp(base + apparent));
  } else {
    corrected ~ normal(effect, sqrt(known_variance + square(tau)));
  }
}
generated quantities {
  real prediction = normal_rng(effect, tau);
  // Each trial's own effect, without its bias.
  vector[N * keep_trial_effects] trial_effect;
  for (i in 1 : N * keep_trial_effects) {
    real variance = square(tau) + bias_variance[i];
    real shrinkage = v[i] / (v[i] + variance);
    real score = binomial ? apparent_score[i] : std_normal_rng();
    real excess = (corrected[i] - effect) * (1 - shrinkage) + sqrt(variance * shrinkage) * score;
    real share = square(tau) / variance;
    trial_effect[i] = effect + share * excess + sqrt(share * bias_variance[i]) * std_normal_rng();
  }
}
