// The bias that goes with each risk-of-bias domain, across a collection of meta-analyses: model 3 of Welton
// et al. (2009), with additive domains. Every outcome is oriented to be harmful.
// For trial i of meta-analysis k, with x[i, j] = 1 where domain j is at risk:
//
//   events_ctrl[i]  ~ binomial_logit(n_ctrl[i], base[i]), with a flat prior on base[i]
//   events_treat[i] ~ binomial_logit(n_treat[i], base[i] + apparent[i])
//   apparent[i] ~ normal(d[k] + x[i] * b[k], sqrt(tau[k]^2 + x[i] * kappa^2))
//   b[k, j] ~ normal(b0[j], phi[j])        log tau[k] ~ normal(log_tau_mean, log_tau_sd)
//
// A trial's effect and its biases are summed into apparent[i]. As in bias_adjusted.stan, d, apparent and base
// are sampled as standard scores about a normal approximation, which changes the variables and not the model.
data {
  int<lower=1> N, K;
  array[N] int<lower=1, upper=K> group;
  array[N] int<lower=0> events_treat, n_treat, events_ctrl, n_ctrl;
  matrix<lower=0, upper=1>[N, 3] x;
  real<lower=0> effect_sd, b0_sd, kappa_sd, phi_sd, log_tau_mean_sd, log_tau_sd_sd;
  real log_tau_mean_mean;
}
transformed data {
  vector[N] treated = to_vector(n_treat), controls = to_vector(n_ctrl);
  vector[N] events_treated = to_vector(events_treat), events = events_treated + to_vector(events_ctrl);
  vector[N] yes_treat = events_treated + 0.5, no_treat = treated + 1 - yes_treat;
  vector[N] yes_ctrl = to_vector(events_ctrl) + 0.5, no_ctrl = controls + 1 - yes_ctrl;
  vector[N] v_treat = inv(yes_treat) + inv(no_treat), v_ctrl = inv(yes_ctrl) + inv(no_ctrl);
  vector[N] y = log(yes_treat ./ no_treat) - log(yes_ctrl ./ no_ctrl);
  vector[N] v = v_treat + v_ctrl;
  vector[N] base_slope = -v_ctrl ./ v;
  vector[N] base_intercept = log(yes_ctrl ./ no_ctrl) - base_slope .* y;
  vector[N] base_sd = sqrt(v_treat .* v_ctrl ./ v);

  // Trials of one meta-analysis and profile share a cell, whose mean bias and spread are worked out once.
  matrix[8, 3] profiles;
  for (p in 0 : 7) {
    profiles[p + 1] = [p % 2, (p %/% 2) % 2, p %/% 4];
  }
  array[N] int cell;
  // Fixed weights give each meta-analysis's rough pooled estimate and the share of it that is at risk.
  vector[K] precision = rep_vector(inv_square(effect_sd), K), pooled = rep_vector(0, K);
  matrix[3, K] exposure = rep_matrix(0, 3, K);
  for (i in 1 : N) {
    real weight = inv(v[i] + 0.1);
    cell[i] = 8 * (group[i] - 1) + 1 + to_int(x[i] * [1, 2, 4]');
    precision[group[i]] += weight;
    pooled[group[i]] += weight * y[i];
    exposure[ : , group[i]] += weight * x[i]';
  }
  pooled ./= precision;
  exposure = diag_post_multiply(exposure, inv(precision));
  vector[K] pooled_sd = inv_sqrt(precision);
}
parameters {
  vector<multiplier=0.1>[3] b0;
  // Only their sizes matter. Letting them change sign spares the sampler the long tail of a logarithm.
  vector<multiplier=0.1>[3] signed_kappa, signed_phi;
  real<offset=log_tau_mean_mean, multiplier=0.3> log_tau_mean;
  real<lower=0> log_tau_sd_in_units;
  vector[K] d_score, tau_score;
  matrix[3, K] b_score;
  vector[N] apparent_score, base_score;
}
transformed parameters {
  vector[3] kappa = abs(signed_kappa), phi = abs(signed_phi);
  real log_tau_sd = log_tau_sd_sd * log_tau_sd_in_units;
}
model {
  matrix[3, K] b = rep_matrix(b0, K) + diag_pre_multiply(signed_phi, b_score);
  vector[K] d = pooled - columns_dot_product(exposure, b)' + pooled_sd .* d_score;
  vector[K] tau_squared = exp(2 * (log_tau_mean + log_tau_sd * tau_score));
  vector[N] centre = to_vector(profiles * b + rep_matrix(d', 8))[cell];
  vector[N] variance = to_vector(rep_matrix(profiles * square(kappa), K) + rep_matrix(tau_squared', 8))[cell];

  vector[N] spread = sqrt(variance);
  vector[N] shrinkage = v ./ (v + variance);
  vector[N] standardised = (y - centre) .* shrinkage .* spread ./ v + sqrt(shrinkage) .* apparent_score;
  vector[N] apparent = centre + spread .* standardised;
  vector[N] base = base_intercept + base_slope .* apparent + base_sd .* base_score;

  b0 ~ normal(0, b0_sd);
  signed_kappa ~ normal(0, kappa_sd);
  signed_phi ~ normal(0, phi_sd);
  log_tau_mean ~ normal(log_tau_mean_mean, log_tau_mean_sd);
  log_tau_sd_in_units ~ std_normal();
  d ~ normal(0, effect_sd);
  tau_score ~ std_normal();
  to_vector(b_score) ~ std_normal();
  target += 0.5 * (sum(log(shrinkage)) - dot_self(standardised));
  // The binomial log likelihood, written out because that is twice as quick as binomial_logit.
  target += dot_product(events, base) + dot_product(events_treated, apparent)
            - dot_product(controls, log1p_exp(base)) - dot_product(treated, log1p_exp(base + apparent));
}
