# The R class "grshrink". Its elements have lm's names, so that the default methods find them.
# `python(question, arguments)` must reach `answer` in answers.py, through rpy2 or reticulate.

ask <- function(question, ...) {
  reply <- python(question, Filter(Negate(is.null), list(...)))
  for (each in unlist(reply$warnings)) warning(each, call. = FALSE)
  if (!is.null(reply$error)) stop(reply$error, call. = FALSE)
  reply$value
}

# Columns cross as the bytes of doubles, since reticulate loses the NA of every other type.
pack_numbers <- function(x) if (!is.null(x)) writeBin(as.double(x), raw())

pack_column <- function(x, name) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (inherits(x, "difftime")) units(x) <- "secs"
  classes <- c(class(x), typeof(x))
  if (is.character(x)) x <- factor(x)
  zone <- if (inherits(x, "POSIXt")) c(attr(x, "tzone"), suppressWarnings(Sys.timezone()), "UTC")
  list(name = name, values = pack_numbers(unclass(x)), classes = as.list(classes),
       levels = as.list(enc2utf8(replace(as.character(levels(x)), is.na(levels(x)), "<NA>"))),
       zone = c(zone[!is.na(zone) & nzchar(zone)], "")[1])
}

is_plain <- function(x) inherits(x, "POSIXlt") || (is.atomic(x) && !is.complex(x) && NCOL(x) == 1)

pack_frame <- function(data) {
  plain <- Filter(is_plain, as.list(data))
  list(rows = nrow(data), columns = unname(Map(pack_column, plain, enc2utf8(names(plain)))))
}

# A table crosses as a list of columns, with its row names apart.
as_matrix <- function(table, rows = table$rows) {
  matrix(as.double(unlist(table$columns, use.names = FALSE)), ncol = length(table$columns),
         dimnames = list(unlist(rows), names(table$columns)))
}

as_frame <- function(table) list2DF(lapply(table$columns, function(x) c(logical(), unlist(x))))

as_grshrink <- function(fit) {
  tests <- if (fit$known.scale) c("z value", "Pr(>|z|)") else c("t value", "Pr(>|t|)")
  fit$table <- as_matrix(fit$table)
  colnames(fit$table) <- c("Estimate", "Std. Error", tests)
  fit$coefficients <- setNames(fit$table[, "Estimate"], rownames(fit$table))
  fit$term.tests <- as_frame(fit$term.tests)
  fit$components <- as_frame(fit$components)
  fit$smooths <- as_matrix(fit$smooths)
  class(fit$family) <- "family"
  for (name in names(fit$rows$columns)) {
    fit[[name]] <- setNames(fit$rows$columns[[name]], unlist(fit$rows$rows))
  }
  fit$rows <- NULL
  structure(fit, class = "grshrink")
}

register <- function(generic, method, class = "grshrink") {
  registerS3method(generic, class, method, asNamespace("stats"))
}

register("sigma", function(object, ...) object$sigma)

register("family", function(object, ...) object$family)

register("logLik", function(object, ...) {
  structure(object$loglik, df = object$loglik.df, nobs = object$nobs, class = "logLik")
})

register("vcov", function(object, ...) {
  names <- names(object$coefficients)
  matrix(ask("vcov", fit = object$pickle), length(names), dimnames = list(names, names))
})

register("confint", function(object, parm, level = 0.95, ...) {
  limits <- as_matrix(ask("confint", fit = object$pickle, level = level))
  colnames(limits) <- paste(format(50 + c(-50, 50) * level, trim = TRUE, digits = 3), "%")
  limits[parm, , drop = FALSE]
})

register("residuals", function(object, type = c("deviance", "pearson", "scaled.pearson", "working",
                                                "response", "quantile"), ...) {
  type <- match.arg(type)
  if (is.null(object$residuals)) return(NULL)
  setNames(ask("residuals", fit = object$pickle, kind = type), names(object$residuals))
})

register("predict", function(object, newdata = NULL, type = c("link", "response", "terms", "lpmatrix"),
                             se.fit = FALSE, exclude = NULL, offset = NULL, ...) {
  chkDots(...)
  type <- match.arg(type)
  if (!is.null(newdata)) newdata <- as.data.frame(newdata, optional = TRUE)
  rows <- if (is.null(newdata)) names(object$fitted.values) else rownames(newdata)
  found <- ask("predict", fit = object$pickle, data = if (!is.null(newdata)) pack_frame(newdata),
               kind = type, errors = se.fit, exclude = as.list(exclude), offset = pack_numbers(offset))
  parts <- lapply(found$parts, function(part) {
    values <- as_matrix(part, rows)
    values[is.nan(values)] <- NA
    if (type %in% c("link", "response")) setNames(values[, 1], rows) else values
  })
  structure(if (length(parts) > 1) parts else parts$fit, constant = found$constant)
})

register("print", function(x, ...) {
  cat(sprintf("grshrink fit under %s: %d rows, edf %.2f\n\n", x$prior, x$nobs, x$edf))
  print(x$coefficients, ...)
  invisible(x)
})

register("summary", function(object, ...) {
  kept <- unclass(object)[c("term.tests", "components", "sigma", "edf", "r.squared", "text")]
  like_gam <- list(
    p.table = object$table[unlist(object$plain), , drop = FALSE], s.table = object$smooths,
    r.sq = object$adjusted, dev.expl = object$r.squared, scale = object$sigma^2,
    n = object$nobs, residual.df = object$df.residual, family = object$family
  )
  structure(c(list(coefficients = object$table), kept, like_gam), class = "summary.grshrink")
})

register("print", class = "summary.grshrink", function(x, ...) {
  writeLines(x$text)
  invisible(x)
})
