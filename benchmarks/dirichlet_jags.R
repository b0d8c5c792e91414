# Dirichlet process shrinkage in JAGS, by truncated stick-breaking at a fixed precision.
# Takes X (centred, unit-length columns), y, precision, sticks and draws (for each of 4 chains).
# Gives the chains one after another, with the coefficients and then sigma, and the time taken.

model <- "model {
  for (i in 1:n) { y[i] ~ dnorm(level + inprod(X[i, ], beta), noise) }
  for (j in 1:p) {
    label[j] ~ dcat(weight)
    beta[j] <- value[label[j]]
  }
  left[1] <- 1
  for (k in 1:(sticks - 1)) {
    cut[k] ~ dbeta(1, precision)
    weight[k] <- left[k] * cut[k]
    left[k + 1] <- left[k] * (1 - cut[k])
  }
  weight[sticks] <- left[sticks]
  for (k in 1:sticks) { value[k] ~ dnorm(0, pow(tau, -2)) }
  tau ~ dt(0, 1 / squares, 1) T(0, )
  level ~ dnorm(0, 1e-8 / squares)
  noise ~ dgamma(0.001, 0.001 * unit^2)
  sigma <- 1 / sqrt(noise)
}"
y <- y - mean(y)
unit <- summary(lm(y ~ X))$sigma
data <- list(
  X = X, y = y, n = nrow(X), p = ncol(X), precision = precision, sticks = sticks,
  squares = sum(y^2), unit = unit
)
starts <- lapply(1:4, function(seed) {
  list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seed, noise = 1 / unit^2)
})
compiled <- rjags::jags.model(
  textConnection(model), data, starts, n.chains = 4, n.adapt = draws %/% 4, quiet = TRUE
)
seconds <- system.time(
  chains <- rjags::coda.samples(compiled, c("beta", "sigma"), draws, progress.bar = "none")
)[["elapsed"]]
list(draws = unname(as.matrix(chains)), seconds = seconds)
