# Refits the table of methods without Tare, and prints Tare's figures beside the new ones.
#
#   Rscript refit.R [ITERATIONS]     in this folder; needs JAGS and the packages rjags and metafor
#
# JAGS samples the Bayesian model, so its figures match to within Monte Carlo error. metafor's should match
# to four decimals. data.csv has a row for each method and pooled trial: `trial` is its row in
# ../data/trials.csv, and the bias is on the analysis scale, signed for the direction of the outcome.
suppressPackageStartupMessages({
  library(rjags)
  library(metafor)
})
iterations <- as.integer(c(commandArgs(trailingOnly = TRUE), 50000)[1])
report <- {{ "exp" if is_ratio else "identity" }}

model <- "model {
  for (i in 1:length(bias_mean)) {
{% if binomial %}
    events_ctrl[i] ~ dbin(ilogit(base[i]), n_ctrl[i])
    events_treat[i] ~ dbin(ilogit(base[i] + apparent[i]), n_treat[i])
    base[i] ~ dnorm(0, 1e-6)
    apparent[i] ~ dnorm(effect + bias_mean[i], 1 / (tau^2 + bias_sd[i]^2))
{% else %}
    estimate[i] ~ dnorm(effect + bias_mean[i], 1 / (tau^2 + bias_sd[i]^2 + se[i]^2))
{% endif %}
  }
  effect ~ dnorm(0, 1 / {{ effect_sd }}^2)
{% if tau.family == "uniform" %}
  tau ~ dunif(0, {{ tau.scale }})
{% elif tau.family == "half_normal" %}
  tau ~ dnorm(0, 1 / {{ tau.scale }}^2) T(0, )
{% elif tau.family == "half_cauchy" %}
  tau ~ dt(0, 1 / {{ tau.scale }}^2, 1) T(0, )
{% else %}
  tau2 ~ dlnorm({{ tau.location }}, 1 / {{ tau.scale }}^2)
  tau <- sqrt(tau2)
{% endif %}
}"

bayesian <- function(trials) {
  seeds <- lapply(1:2, function(chain) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
  data <- as.list(trials[setdiff(names(trials), c("method", "trial"))])
  jags <- jags.model(textConnection(model), data, seeds, n.chains = 2, quiet = TRUE)
  update(jags, iterations %/% 10, progress.bar = "none")
  draws <- as.matrix(coda.samples(jags, c("effect", "tau"), iterations, progress.bar = "none"))
  c(report(quantile(draws[, "effect"], c(0.5, 0.025, 0.975))), median(draws[, "tau"]^2))
}

two_stage <- function(trials, estimator) {
{% if binomial %}
  own <- escalc("OR", ai = events_treat, n1i = n_treat, ci = events_ctrl, n2i = n_ctrl, data = trials)
{% else %}
  own <- list(yi = trials$estimate, vi = trials$se^2)
{% endif %}
  fit <- rma(own$yi - trials$bias_mean, own$vi + trials$bias_sd^2,
    method = estimator, test = "{{ "knha" if hartung_knapp else "z" }}",
    control = list(threshold = 1e-9 * mean(own$vi), maxiter = 10000, stepadj = 0.5)
  )
  c(report(c(fit$b, fit$ci.lb, fit$ci.ub)), fit$tau2)
}

read <- function(path) read.csv(path, fileEncoding = "UTF-8-BOM")
data <- read("data.csv")
tare <- read("tare.csv")
figures <- c("effect", "lower", "upper", "tau2")
refits <- t(mapply(function(method, fit) {
  trials <- data[data$method == method, ]
  if (fit == "bayesian") bayesian(trials) else two_stage(trials, toupper(fit))
}, tare$method, tare$fit, USE.NAMES = FALSE))
colnames(refits) <- figures

table <- data.frame(tare[c("method", "fit")], refits, tare = tare[figures])
write.csv(table, "refit.csv", row.names = FALSE)
options(width = 120)
{% if simulated %}
cat("Methods that use opinions rest on simulated ones.\n")
{% endif %}
print(table, digits = 4, row.names = FALSE)
