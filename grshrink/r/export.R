# The R class "grshrink". Its elements have lm's names, so that the default methods find them.

as_grshrink <- function(fit, rows) {
  tests <- if (fit$known.scale) c("z value", "Pr(>|z|)") else c("t value", "Pr(>|t|)")
  dimnames(fit$table) <- list(fit$names, c("Estimate", "Std. Error", tests))
  class(fit$family) <- "family"
  dimnames(fit$vcov) <- list(fit$names, fit$names)
  fit$coefficients <- setNames(fit$table[, "Estimate"], fit$names)
  fit$names <- NULL
  if (!is.null(rows)) {
    fit$fitted.values <- setNames(rows$fitted, rows$labels)
    fit$residuals <- setNames(rows$residuals, rows$labels)
    fit$linear.predictors <- setNames(rows$predictors, rows$labels)
  }
  structure(fit, class = "grshrink")
}

# Defined apart from the caller's environment, so that the methods keep no fit alive.
local(envir = new.env(parent = baseenv()), {
  register <- function(generic, class, method) registerS3method(generic, class, method, asNamespace("stats"))
  register("vcov", "grshrink", function(object, ...) object$vcov)
  register("sigma", "grshrink", function(object, ...) object$sigma)
  register("family", "grshrink", function(object, ...) object$family)
  register("logLik", "grshrink", function(object, ...) {
    structure(object$loglik, df = object$loglik.df, nobs = object$nobs, class = "logLik")
  })
  register("print", "grshrink", function(x, ...) {
    cat(sprintf("grshrink fit under %s: %d rows, edf %.2f\n\n", x$prior, x$nobs, x$edf))
    print(x$coefficients, ...)
    invisible(x)
  })
  register("summary", "grshrink", function(object, ...) {
    kept <- unclass(object)[c("term.tests", "components", "sigma", "edf", "r.squared", "text")]
    structure(c(list(coefficients = object$table), kept), class = "summary.grshrink")
  })
  register("print", "summary.grshrink", function(x, ...) {
    writeLines(x$text)
    invisible(x)
  })
})
