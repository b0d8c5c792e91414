# R's answers for the tests. `make references` runs this from the top of the checkout and rewrites
# references.csv; the tests also call references() live. Columns are built here, from the paper.

references <- function(root = ".") {
  source(file.path(root, "grshrink", "r", "denison_george.R"), local = TRUE)
  boston <- read.csv(file.path(root, "data", "boston.csv"))
  new_rows <- seq(1, 506, by = 101)
  weights <- 1 + boston$dis / 4

  # Section 4.1, with x mapped to [0, 1] and the knots at quantiles of its distinct values.
  distances <- function(x, count) {
    u <- (x - min(x)) / diff(range(x))
    list(u = u, to = outer(u, quantile(unique(u), seq_len(count) / (count + 1)), "-"))
  }
  cubic <- function(x, k) with(distances(x, k - 3), cbind(u, u^2, u^3, pmax(to, 0)^3))
  thin_plate <- function(x, k) with(distances(x, k - 1), cbind(u, ifelse(to == 0, 0, to^2 * log(abs(to)))))

  # medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas), in patsy's order.
  X <- with(boston, cbind(chas, thin_plate(lstat, 8), cubic(rm, 6), crim))
  term <- rep(1:5, c(1, 1, 8, 6, 1))
  block <- c(1, 2, rep(3, 7), 4:6, rep(7, 3), 8)
  fit <- function(rule, options = list(), weights = rep(1, 506), sigma = NULL) {
    centred <- sweep(X, 2, colSums(weights * X) / sum(weights))
    scales <- c(1, 1 / sqrt(ave(colSums(weights * centred^2), block)))
    scaled <- sweep(cbind(1, X), 2, scales, "*")
    answer <- denison_george(boston$medv, scaled[, 1, drop = FALSE], scaled[, -1], rule, options,
                             weights, sigma, block)
    new <- scaled[new_rows, ]
    with(answer, list(
      params = coefficients * scales, bse = sqrt(rowSums(root^2)) * scales, shrinkage = shrinkage,
      term_edf = tapply(edf, term, sum), scale = sigma^2, mean = drop(new %*% coefficients),
      mean_se = sqrt(rowSums((new %*% root)^2))
    ))
  }
  linear <- lm(medv ~ factor(rad) + factor(chas) * rm + lstat, boston, weights = weights)
  interval <- predict(linear, boston[new_rows, ], interval = "prediction", weights = weights[new_rows])

  cases <- c(
    lapply(c(grn = "grn", gri1 = "gri1", gri = "gri", grp = "grp", grc = "grc"),
           function(rule) fit("GeneralizedRidge", list(rule = rule))),
    list(
      bgr1 = fit("Beta", list(a = 1, b = 0.001)),
      bgr2 = fit("Beta", list(a = 2, b = 0.001)),
      horseshoe = fit("Beta", list(a = 0.5, b = 0.5)),
      mode = fit("Beta", list(a = 0.75, b = 0.75, estimate = "mode")),
      weighted = fit("Beta", list(a = 1, b = 0.001), weights),
      known_sigma = fit("Beta", list(a = 1, b = 0.001), sigma = 6),
      strawderman = fit("Strawderman", list(d = 0.5)),
      james_stein = fit("JamesStein"),
      orthogonal_bayes = fit("OrthogonalBayes", list(c = 506)),
      ols = fit("LeastSquares"),
      lm = list(
        params = coef(linear), bse = sqrt(diag(vcov(linear))), scale = sigma(linear)^2,
        pvalues = coef(summary(linear))[, 4], rsquared = summary(linear)$r.squared,
        llf = logLik(linear), obs_ci_lower = interval[, "lwr"]
      )
    )
  )
  do.call(rbind, lapply(names(cases), function(case) {
    data.frame(case, quantity = rep(names(cases[[case]]), lengths(cases[[case]])),
               value = unlist(cases[[case]], use.names = FALSE))
  }))
}

if (sys.nframe() == 0) {
  write.csv(references(), "data/references/references.csv", row.names = FALSE, quote = FALSE)
}
