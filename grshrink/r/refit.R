# Refits for crosscheck(). Each takes the response, the unshrunk columns `free` and the shrunk
# columns X, and returns whichever it can of: coefficients, covariance, edf, sigma, log_evidence.

refit_lm <- function(y, free, X, weights, sigma, ...) {
  columns <- cbind(free, X)
  fit <- lm(y ~ 0 + columns, weights = weights, tol = 1e-11)
  if (is.null(sigma)) sigma <- stats::sigma(fit)
  known <- !is.na(coef(fit))
  covariance <- matrix(0, ncol(columns), ncol(columns))
  covariance[known, known] <- sigma^2 * chol2inv(fit$qr$qr, fit$rank)
  list(coefficients = ifelse(known, coef(fit), 0), covariance = covariance, sigma = sigma,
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
  fit <- mgcv::gam(y ~ 0 + columns, weights = weights, scale = sigma^2,
                   paraPen = list(columns = list(penalty, sp = 1)))
  list(coefficients = coef(fit) * c(rep(1, ncol(free)), sqrt(variances)), edf = fit$edf)
}
