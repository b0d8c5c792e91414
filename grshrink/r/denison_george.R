# Denison & George (2012) in base R, as a check on grshrink. It follows the paper's equations with
# svd() and integrate(), and shares neither code nor closed forms with the Python package.

# The log of the integral over (0, 1) of w^(a - 1) (1 - w)^(b - 1) exp(-z (1 - w)).
# Each half is integrated in the log of the distance to its end, where the integrand is smooth.
log_integral <- function(a, b, z) {
  halves <- list(
    function(s) a * s + (b - 1) * log1p(-exp(s)) + z * expm1(s),
    function(s) b * s + (a - 1) * log1p(-exp(s)) - z * exp(s)
  )
  edges <- seq(-36 - log1p(z + a + b), log(0.5), length.out = 9)
  grid <- seq(edges[1], log(0.5), length.out = 500)
  top <- max(halves[[1]](grid), halves[[2]](grid))
  area <- function(f, power) {
    pieces <- vapply(1:8, function(i) {
      integrate(function(s) exp(f(s) - top), edges[i], edges[i + 1],
                rel.tol = 1e-12, abs.tol = 1e-15, stop.on.error = FALSE)$value
    }, 0)
    sum(pieces) + exp(f(edges[1]) - top) / power  # nearer the end, only the power varies
  }
  top + log(area(halves[[1]], a) + area(halves[[2]], b))
}

# Each rule takes the sum of t^2 over m components that share a weight. It gives that weight, w, and
# the mean squared error of w t as `spread` times the identity plus `doubt` times t t'.
# Only grshrink's own default rule needs the components' eigenvalue.

beta_rule <- function(t2, m, a, b, estimate = "mean", ...) {
  whole <- log_integral(a, b + m / 2, t2 / 2)                             # (2.9)
  w <- exp(log_integral(a + 1, b + m / 2, t2 / 2) - whole)                # (2.10)
  rest <- exp(log_integral(a, b + m / 2 + 1, t2 / 2) - whole)
  both <- exp(log_integral(a + 1, b + m / 2 + 1, t2 / 2) - whole)
  answer <- list(w = w, spread = w, doubt = w * rest - both,
                 log_bayes_factor = whole + t2 / 2 - lbeta(a, b))
  if (estimate == "mode") {                                               # (2.11)
    slope <- t2 + 4 - m - 2 * a - 2 * b
    square <- slope^2 + 8 * t2 * (a - 1)
    peak <- if (square < 0) 0 else (slope + sqrt(square)) / (2 * t2)
    answer$w <- if (peak > 0 && peak <= 1) peak else 0
    answer$spread <- w + (w - answer$w)^2 * t2 / m
  }
  answer
}

fixed_weight <- function(w, t2, m) list(w = w, spread = 1 + (1 - w)^2 * t2 / m, doubt = 0)

classical_rule <- function(t2, m, rule, ...) {                            # section 3.3
  t <- sqrt(t2 / m)
  w <- switch(rule,
    grn = 1 / (1 + t^-2),
    gri1 = 1 / (1 + (1 + t^-2)^2 / t^2),
    gri = if (t^2 > 4) 1 / (-expm1(log1p(-4 / t^2) / 2) * t^2 / 2) else 0,
    grp = if (t^2 > 2) 1 else 0,
    grc = if (t^2 > 1) 1 - t^-2 else 0
  )
  fixed_weight(w, t2, m)
}

orthogonal_rule <- function(t2, m, c, ...) {                              # section 3.3
  log_h <- -m / 2 * log(c + 1) + c * t2 / (2 * (1 + c))
  included <- plogis(log_h)
  w <- included * c / (1 + c)
  list(w = w, spread = w, doubt = included * (c / (1 + c))^2 - w^2,
       log_bayes_factor = log(0.5) - plogis(-log_h, log.p = TRUE))
}

rules <- list(
  Beta = beta_rule,
  GeneralizedRidge = classical_rule,
  OrthogonalBayes = orthogonal_rule,
  LeastSquares = function(t2, m, ...) fixed_weight(1, t2, m),
  Strawderman = function(t2, m, d, ...) beta_rule(t2, m, 1, 1 - d),       # section 3.2
  JamesStein = function(t2, m, ...) fixed_weight(if (m < 3) 1 else max(0, 1 - (m - 2) / t2), t2, m),
  Adaptive = function(t2, m, concentration, eigenvalue) {
    centre <- c(eigenvalue, 1) / (1 + eigenvalue)
    if (eigenvalue <= 0.01 || is.infinite(concentration)) {
      return(list(w = centre[1], spread = centre[1], doubt = 0))
    }
    beta_rule(t2, m, concentration * centre[1], concentration * centre[2])
  }
)

# The orthonormal eigenvectors V as a list of matrices, one for each set that shares a weight.
# A tied space is split where it does not link the columns' blocks.
weight_sharing_sets <- function(V, eigenvalues, block) {
  fresh <- c(TRUE, eigenvalues[-1] < head(eigenvalues, -1) * (1 - 1e-9))
  split_space <- function(tied) {
    space <- V[, tied, drop = FALSE]
    if (length(tied) == 1) return(list(space))
    projector <- tcrossprod(space)
    linked <- abs(projector) > 1e-6 | outer(block, block, "==")
    label <- cutree(hclust(as.dist(1 - linked), "single"), h = 0.5)
    parts <- lapply(unique(label), function(part) {
      piece <- svd(space * (label == part))
      piece$u[, piece$d > 0.5, drop = FALSE]
    })
    Filter(ncol, parts)
  }
  do.call(c, unname(lapply(split(seq_along(eigenvalues), cumsum(fresh)), split_space)))
}

# Regress y on the columns of `free`, which are not shrunk, and those of X, which are.
# Results about columns list those of `free` first. The covariance is tcrossprod(root).
denison_george <- function(y, free, X, rule, options = list(), weights = rep(1, length(y)),
                           sigma = NULL, block = seq_len(ncol(X))) {
  y <- y * sqrt(weights)
  free <- free * sqrt(weights)
  X <- X * sqrt(weights)
  solve_free <- if (ncol(free)) MASS::ginv(free, tol = 1e-11) else t(free)
  overlap <- solve_free %*% X
  X <- X - free %*% overlap
  free_edf <- diag(solve_free %*% free)
  free_fit <- drop(solve_free %*% y)
  y <- y - drop(free %*% free_fit)

  canonical <- svd(X)                                                     # (2.1)
  kept <- canonical$d > 1e-12 * canonical$d[1]
  V <- canonical$v[, kept, drop = FALSE]
  d <- canonical$d[kept]
  scores <- drop(crossprod(canonical$u[, kept, drop = FALSE], y))
  squares <- sum((y - canonical$u[, kept, drop = FALSE] %*% scores)^2)
  dof <- length(y) - round(sum(free_edf))
  if (is.null(sigma)) sigma <- sqrt(squares / (dof - length(d)))
  sets <- if (rule %in% c("Strawderman", "JamesStein")) list(V) else weight_sharing_sets(V, d^2, block)

  beta <- edf <- numeric(ncol(X))
  root <- NULL
  shrinkage <- c()
  log_evidence <- (sum(log(weights)) * dof / length(y) - dof * log(2 * pi * sigma^2) - sum(y^2) / sigma^2) / 2
  for (set in sets) {
    turn <- crossprod(V, set)
    t <- drop(crossprod(turn, scores)) / sigma
    lengths <- drop(d %*% turn^2)
    to_beta <- sigma * set / rep(lengths, each = nrow(set))
    answer <- do.call(rules[[rule]], c(list(sum(t^2), length(t), eigenvalue = mean(lengths^2)), options))
    estimate <- drop(to_beta %*% t)
    beta <- beta + answer$w * estimate                                    # (2.2)
    root <- cbind(root, sqrt(answer$spread) * to_beta, sqrt(max(answer$doubt, 0)) * estimate)
    edf <- edf + answer$w * rowSums(set^2)
    shrinkage <- c(shrinkage, rep(answer$w, length(t)))
    log_evidence <- log_evidence + answer$log_bayes_factor                # (2.6)
  }

  to_all <- rbind(-overlap, diag(ncol(X)))
  free_root <- if (ncol(free)) with(svd(solve_free, nv = 0), sigma * u %*% diag(d, length(d))) else diag(0)
  list(
    coefficients = c(free_fit, numeric(ncol(X))) + drop(to_all %*% beta),
    root = cbind(to_all %*% root, rbind(free_root, matrix(0, ncol(X), ncol(free_root)))),
    edf = c(free_edf, edf), shrinkage = shrinkage, sigma = sigma, log_evidence = log_evidence
  )
}
