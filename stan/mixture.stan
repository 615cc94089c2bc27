// The latent-bias mixture of Verde (2021, Biom J 63:406) and Jung and Aloe (2026, Res Synth Methods), with
// each trial's effect, bias and indicator summed out. The estimates are signed so that bias pushes upward.
//
//   y[i] ~ (1 - p[i]) * normal(effect, sqrt(se[i]^2 + tau^2))
//            + p[i] * normal(effect + mu_beta, sqrt(se[i]^2 + tau^2 + tau_beta^2))
//   logit p[i] = logit phi + gamma * score[i], or p[i] = phi without scores
data {
  int<lower=0> N;
  vector[N] y;
  vector<lower=0>[N] se;
  int<lower=0, upper=1> scored;
  vector[N * scored] score;
  real<lower=0> effect_sd, tau_scale, mu_beta_sd, tau_beta_scale, phi_a, phi_b, gamma_sd;
}
transformed data {
  vector[N] v = square(se);
  // Where the chains start, and the size of their first steps. Neither changes the posterior.
  vector[N] weight = inv(v + square(tau_scale));
  real precision = sum(weight) + inv_square(effect_sd);
  real centre = dot_product(weight, y) / precision;
}
parameters {
  real<offset=centre, multiplier=inv_sqrt(precision)> effect;
  real<lower=0> tau, mu_beta, tau_beta;
  real<lower=0, upper=1> phi;
  array[scored] real<lower=0> gamma;
}
model {
  effect ~ normal(0, effect_sd);
  tau ~ cauchy(0, tau_scale);
  mu_beta ~ normal(0, mu_beta_sd);
  tau_beta ~ cauchy(0, tau_beta_scale);
  phi ~ beta(phi_a, phi_b);
  gamma ~ normal(0, gamma_sd);

  // Twice the negative log density under each component.
  vector[N] v_clean = v + square(tau), v_biased = v + (square(tau) + square(tau_beta));
  vector[N] clean = log(v_clean) + square(y - effect) ./ v_clean;
  vector[N] biased = log(v_biased) + square(y - (effect + mu_beta)) ./ v_biased;
  target += -0.5 * sum(clean);
  if (scored) {
    vector[N] log_odds = logit(phi) + gamma[1] * score;
    target += sum(log1p_exp(log_odds + 0.5 * (clean - biased))) - sum(log1p_exp(log_odds));
  } else {
    target += sum(log1p_exp(logit(phi) + 0.5 * (clean - biased))) + N * log1m(phi);
  }
}
