// The latent-bias mixture of Verde (2021) and Jung and Aloe (2026), with each trial's effect, bias and
// indicator summed out. The estimates are signed so that bias pushes upward.
//
//   y[i] ~ (1 - p[i]) * normal(effect, sqrt(se[i]^2 + tau^2))
//            + p[i] * normal(effect + mu_beta, sqrt(se[i]^2 + tau^2 + tau_beta^2))
//   logit p[i] = logit phi + gamma * score[i], or p[i] = phi without scores
//
// Most of these posteriors reach down to 0, where a logarithm gives the sampler a long tail to wander in.
// So each SD is sampled as |sinh|, which is linear near 0 and logarithmic far from it, and the other positive
// parameters as a softplus. The data fix the apparent effect, bias included, so that is sampled for the effect.
data {
  int<lower=1> N;
  vector[N] y;
  vector<lower=0>[N] se;
  int<lower=0, upper=1> scored;
  vector[N * scored] score;
  real<lower=0> effect_sd, tau_scale, mu_beta_sd, tau_beta_scale, phi_a, phi_b, gamma_sd;
}
transformed data {
  vector[N] v = square(se);
  // These shape the change of variables alone. None of them changes the posterior.
  vector[N] weight = inv(v + square(tau_scale));
  real precision = sum(weight) + inv_square(effect_sd);
  real centre = dot_product(weight, y) / precision;
  real typical_score = scored ? dot_product(weight, score) / sum(weight) : 0;
  real typical_se = inv_sqrt(mean(inv(v)));
  real tau_unit = fmin(tau_scale, typical_se), tau_beta_unit = fmin(tau_beta_scale, typical_se);
}
parameters {
  real<offset=centre, multiplier=inv_sqrt(precision)> apparent;
  real tau_raw, tau_beta_raw, mu_beta_raw, logit_phi;
  array[scored] real gamma_raw;
}
transformed parameters {
  real tau = tau_unit * abs(sinh(tau_raw));
  real tau_beta = tau_beta_unit * abs(sinh(tau_beta_raw));
  real mu_beta = mu_beta_sd * log1p_exp(mu_beta_raw);
  real phi = inv_logit(logit_phi);
  real gamma = scored ? gamma_sd * log1p_exp(gamma_raw[1]) : 0;
  // The biased trials' share of the weight in the apparent effect. Those that stand apart have little.
  real effect;
  {
    real apart = (square(tau_beta) + 0.1 * square(mu_beta)) / (square(typical_se) + square(tau));
    effect = apparent - mu_beta * inv_logit(logit_phi + gamma * typical_score - log1p(apart));
  }
}
model {
  effect ~ normal(0, effect_sd);
  tau ~ cauchy(0, tau_scale);
  mu_beta ~ normal(0, mu_beta_sd);
  tau_beta ~ cauchy(0, tau_beta_scale);
  gamma ~ normal(0, gamma_sd);
  // The beta prior on phi, with its Jacobian; then the other Jacobians.
  target += phi_a * log_inv_logit(logit_phi) + phi_b * log1m_inv_logit(logit_phi);
  target += log(cosh(tau_raw) * cosh(tau_beta_raw));
  target += log_inv_logit(mu_beta_raw) + sum(log_inv_logit(gamma_raw));

  // Twice the negative log density under each component.
  vector[N] v_clean = v + square(tau), v_biased = v + (square(tau) + square(tau_beta));
  vector[N] clean = log(v_clean) + square(y - effect) ./ v_clean;
  vector[N] biased = log(v_biased) + square(y - (effect + mu_beta)) ./ v_biased;
  target += -0.5 * sum(clean);
  if (scored) {
    vector[N] log_odds = logit_phi + gamma * score;
    target += sum(log1p_exp(log_odds + 0.5 * (clean - biased))) - sum(log1p_exp(log_odds));
  } else {
    target += sum(log1p_exp(logit_phi + 0.5 * (clean - biased))) + N * log1m_inv_logit(logit_phi);
  }
}
