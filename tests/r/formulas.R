# Fit each formula through reticulate and by R's own function, and print how far apart they are.
suppressMessages({ library(mgcv); library(lme4); library(splines) })
source(reticulate::import("grshrink.r")$SCRIPT)

set.seed(1)
n <- 400
d <- data.frame(x = runif(n), z = runif(n), w = rexp(n) + 0.5, k = rpois(n, 3), flag = runif(n) < 0.4,
                f = factor(sample(c("lo", "mid", "hi"), n, TRUE), c("lo", "mid", "hi")),
                g = factor(rep(1:20, 20)), h = factor(sample(8, n, TRUE)), text = sample(letters[1:3], n, TRUE))
d$a.b <- rnorm(n)
signal <- with(d, sin(4 * x) + z^2 + 0.4 * (f == "hi") + rnorm(20, sd = 0.6)[g] +
                 rnorm(20, sd = 0.6)[g] * z + rnorm(8, sd = 0.4)[h])
d$y <- signal + rnorm(n, sd = 0.4)
d$event <- rbinom(n, 1, plogis(signal - 1))
d$wins <- rbinom(n, 10, plogis(sin(4 * d$x)))
d$count <- rpois(n, d$w * exp(sin(4 * d$x) + d$z))
d$cost <- rgamma(n, 4, 4 / exp(sin(4 * d$x)))
d$share <- plogis(sin(4 * d$x) + rnorm(n, sd = 0.5))
d$k[3] <- d$flag[5] <- d$text[7] <- NA
size <- 6

report <- function(kind, label, gap) cat(kind, label, format(gap, digits = 10), sep = "\t", fill = 1e4)

# The root mean square gap between the linear predictors, in the peer's standard deviations.
compare <- function(kind, peer, formulas, family = gaussian(), ...) for (formula in formulas) {
  theirs <- suppressMessages(predict(peer(formula, family)))
  ours <- predict(grshrink(formula, d, family = family, ...))
  stopifnot(identical(names(ours), names(theirs)))
  report(kind, paste(deparse1(formula), family$family), sqrt(mean((ours - theirs)^2)) / sd(theirs))
}

exact <- function(formula, family) glm(formula, family, d, control = list(epsilon = 1e-13, maxit = 100))
compare("exact", exact, prior = "ols", c(
  y ~ x * f, y ~ (x + z + f)^2, y ~ f / x - 1, y ~ poly(x, 3) + a.b, y ~ ns(x, 4) + bs(z, df = 5),
  log(cost) ~ I(x^2) + log(w, 2) + scale(z), y ~ relevel(f, "hi") + text + flag,
  y ~ factor(k > 2) + pmin(x, 0.5) + ifelse(z > 0.5, z, 0), y ~ k + interaction(f, text)
))
compare("exact", exact, c(event ~ x + f, cbind(wins, 10 - wins) ~ x), binomial("probit"), prior = "ols")
compare("exact", exact, c(count ~ x + f + offset(log(w))), poisson(), prior = "ols")
compare("exact", exact, c(count ~ x + z), MASS::negative.binomial(2.123456789), prior = "ols")
compare("exact", exact, c(cost ~ x + z), Gamma(), prior = "ols")

mixed <- function(formula, family) lmer(formula, d, control = lmerControl("bobyqa"))
compare("mixed", mixed, noise = "constant", c(
  y ~ x + (1 | g), y ~ z + (z | g), y ~ z + (z || g), y ~ z + (0 + z | g), y ~ f + (1 | g) + (1 | h),
  y ~ x + (1 | g / f), y ~ x + (1 | g) + (1 | g:f)
))

smooth <- function(formula, family) gam(formula, family, d, method = "REML")
compare("smooth", smooth, c(
  y ~ s(x) + s(z), y ~ s(x, k = size) + f, y ~ s(x, bs = "cr") + s(z, bs = "ps"), y ~ f + s(x, by = f),
  y ~ s(x, by = w), y ~ te(x, z), y ~ s(x) + s(z) + ti(x, z), y ~ s(x, z, bs = "tp"),
  y ~ s(x) + s(g, bs = "re"), y ~ s(x) + z + s(g, bs = "re") + s(g, z, bs = "re"), y ~ s(x) + s(log(w))
))
compare("smooth", smooth, c(event ~ s(x) + s(z)), binomial())
compare("smooth", smooth, c(count ~ s(x) + s(z) + offset(log(w))), nb())
compare("smooth", smooth, c(cost ~ s(x)), tw())
compare("smooth", smooth, c(share ~ s(x)), betar())
compare("smooth", smooth, c(y ~ s(x) + z), scat())

for (formula in c(y ~ s(x, bs = "gp"), y ~ s(x, sp = 0.1), y ~ s(x, id = 1), y ~ s(x, z, bs = "sos"))) {
  report("refused", deparse1(formula), tryCatch(grshrink(formula, d)$edf, error = conditionMessage))
}

# The methods, beside gam's on a model that both fit exactly.
for (family in list(gaussian(), Gamma("log"))) {
  ours <- grshrink(cost ~ f + x + k, d, family, weights = w, subset = z > 0.1, prior = "ols")
  saveRDS(ours, file <- tempfile())
  ours <- readRDS(file)
  theirs <- gam(cost ~ f + x + k, family, d, weights = w, subset = z > 0.1,
                control = list(scale.est = "pearson", epsilon = 1e-13))
  asked <- expression(
    coef(m), vcov(m), fitted(m), nobs(m), summary(m)$p.table[, 1:2], summary(m)$dev.expl,
    predict(m, d[1:9, ], se.fit = TRUE), predict(m, d[1:9, ], type = "response", se.fit = TRUE),
    predict(m, d[4:9, ], type = "lpmatrix"), residuals(m), residuals(m, "pearson"),
    residuals(m, "scaled.pearson"), residuals(m, "response")
  )
  # Under another family, gam's working residuals are Newton's, and its AIC has another dispersion.
  if (family$family == "gaussian") asked <- c(asked, expression(AIC(m), residuals(m, "working")))
  for (each in asked) {
    both <- lapply(list(ours, theirs), function(m) as.vector(unlist(eval(each))))
    stopifnot(identical(is.na(both[[1]]), is.na(both[[2]])))
    report("exact", paste(deparse1(each), family$family), max(abs(both[[1]] - both[[2]]), na.rm = TRUE))
  }
}
line <- grshrink(Ozone ~ Wind, airquality, prior = "ols")
report("exact", "confint", max(abs(confint(line, level = 0.9) - confint(lm(Ozone ~ Wind, airquality), level = 0.9))))
parts <- predict(fit <- grshrink(y ~ s(x) + f, d), d, type = "terms", se.fit = TRUE)
report("exact", "terms", max(abs(rowSums(parts$fit) + attr(parts, "constant") - fitted(fit))))
report("exact", "as_python", abs(as_python(fit)$edf - fit$edf))
