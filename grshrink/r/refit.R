# Refits for crosscheck(). Each takes the response, the unshrunk columns `free` and the shrunk
# columns X, and returns whichever it can of: coefficients, a root of their covariance, edf
# and sigma.

refit_lm <- function(y, free, X, weights, sigma, ...) {
  columns <- cbind(free, X)
  fit <- lm(y ~ 0 + columns, weights = weights, tol = 1e-11)
  if (is.null(sigma)) sigma <- stats::sigma(fit)
  known <- !is.na(coef(fit))
  root <- matrix(0, ncol(columns), fit$rank)
  root[known, ] <- backsolve(fit$qr$qr, diag(sigma, fit$rank), fit$rank)
  list(coefficients = ifelse(known, coef(fit), 0), root = root, sigma = sigma,
       total_edf = fit$rank, identified = all(known))
}

refit_bms <- function(y, X, g, ...) {
  fit <- BMS::bms(data.frame(y, X), g = g, mprior = "uniform", mcmc = "enumerate", user.int = FALSE)
  table <- coef(fit, order.by.pip = FALSE, include.constant = TRUE)
  slopes <- seq_len(ncol(X))
  intercept <- mean(y) - sum(colMeans(X) * table[slopes, "Post Mean"])
  list(coefficients = c(intercept, table[slopes, "Post Mean"]), inclusion = table[slopes, "PIP"])
}

refit_mgcv <- function(y, free, X, weights, sigma, variances, ...) {
  columns <- cbind(free, X * rep(sqrt(variances), each = nrow(X)))
  penalty <- diag(rep(c(0, 1), c(ncol(free), ncol(X))), ncol(columns))
  padding <- numeric(max(ncol(columns) - length(y), 0))  # gam wants as many rows as columns
  columns <- rbind(columns, outer(padding, numeric(ncol(columns))))
  fit <- mgcv::gam(c(y, padding) ~ 0 + columns, weights = c(weights, padding + 1), scale = sigma^2,
                   paraPen = list(columns = list(penalty, sp = 1)))
  scales <- c(rep(1, ncol(free)), sqrt(variances))
  root <- with(eigen(fit$Vp, symmetric = TRUE), vectors %*% diag(sqrt(pmax(values, 0)), length(values)))
  list(coefficients = scales * coef(fit), root = scales * root, edf = fit$edf)
}

# The columns X %*% prior_root have prior variance sigma^2, and are orthogonal once `free` is
# projected out. Each one's Beta prior is centred on the weight that ridge would give it.
refit_adaptive <- function(y, free, X, weights, sigma, prior_root, block, concentration) {
  fit <- denison_george(y, free, X %*% prior_root, "Adaptive", list(concentration = concentration),
                        weights, sigma, block)
  unshrunk <- seq_along(fit$coefficients) <= ncol(free)
  list(coefficients = c(fit$coefficients[unshrunk], prior_root %*% fit$coefficients[!unshrunk]),
       total_edf = sum(fit$edf))
}
