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
  list(coefficients = scales * coef(fit), root = scales * root_of(fit$Vp), edf = fit$edf)
}

# The family's likelihood, with the penalty that `variances` give if there are any. mgcv's betar and
# scat take their curvature from the data, not its expectation, so only their fit is compared.
refit_family <- function(y, free, X, weights, offset, family, family_options, first_mean, sigma,
                         variances, ...) {
  family <- do.call(get(family, asNamespace("mgcv")), family_options)
  extended <- inherits(family, "extended.family")
  scales <- c(rep(1, ncol(free)), if (is.null(variances)) rep(1, ncol(X)) else sqrt(variances))
  columns <- cbind(free, X) * rep(scales, each = nrow(X))
  if (is.null(variances) && !extended) {
    fit <- glm(y ~ 0 + columns, family, weights = weights, offset = offset, mustart = first_mean,
               control = list(epsilon = 1e-15, maxit = 200))
    known <- !is.na(coef(fit))
    root <- matrix(0, ncol(columns), fit$rank)
    root[known, ] <- backsolve(fit$qr$qr, diag(sigma, fit$rank), fit$rank)
    return(list(coefficients = ifelse(known, coef(fit), 0), root = root, total_edf = fit$rank,
                identified = all(known), deviance = fit$deviance))
  }
  penalty <- diag(rep(c(0, 1), c(ncol(free), ncol(X))), ncol(columns))
  given <- if (!is.null(variances)) list(columns = list(penalty, sp = if (extended) sigma^-2 else 1))
  fit <- mgcv::gam(y ~ 0 + columns + offset(offset), family, weights = weights, paraPen = given,
                   scale = if (extended) 0 else sigma^2, mustart = first_mean,
                   control = list(epsilon = 1e-13, maxit = 400))
  if (extended) return(list(coefficients = scales * coef(fit)))
  list(coefficients = scales * coef(fit), root = scales * root_of(fit$Vp), edf = fit$edf,
       deviance = fit$deviance)
}

root_of <- function(covariance) {
  with(eigen(covariance, symmetric = TRUE), vectors %*% diag(sqrt(pmax(values, 0)), length(values)))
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
