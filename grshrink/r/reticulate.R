# Fit from R: source(reticulate::import("grshrink.r")$SCRIPT) defines grshrink() and as_python().

as_python <- function(fit) reticulate::import("pickle")$loads(fit$pickle)

grshrink <- local(envir = new.env(parent = asNamespace("stats")), {
  bridge <- reticulate::import("grshrink.r.answers")
  python <- bridge$answer_in_lists
  source(bridge$CLASS, local = TRUE)

  # The name, link and fixed parameters of one of R's or mgcv's families, or of one of our names.
  describe_family <- function(family) {
    if (is.character(family)) family <- get0(family, asNamespace("stats"), inherits = FALSE, ifnotfound = family)
    if (is.character(family)) return(list(name = family))
    if (is.function(family)) family <- family()
    name <- tolower(sub("\\(.*", "", family$family))
    fixed <- if (identical(as.double(family$n.theta), 0)) {
      family$getTheta(TRUE)
    } else if (grepl("(", family$family, fixed = TRUE)) {
      # The name holds the parameter, but rounded, so it is read from the variance.
      if (name == "tweedie") log2(family$variance(2)) else 1 / (family$variance(1) - 1)
    }
    list(name = name, link = family$link, fixed = as.list(fixed))
  }

  function(formula, data = list(), family = gaussian, weights = NULL, subset = NULL, offset = NULL,
           prior = NULL, unshrunk = "auto", noise = "auto", ...) {
    formula <- as.formula(formula, parent.frame())
    scope <- environment(formula)
    text <- function(x) if (is.language(x)) enc2utf8(deparse1(x, control = NULL)) else x
    names <- c(all.vars(formula), if (is.language(noise)) all.vars(noise))
    found <- mget(setdiff(names, names(data)), scope, ifnotfound = list(NULL), inherits = TRUE)
    found <- Filter(function(x) !is.null(x) && is_plain(x), found)
    rows <- if (length(data)) NROW(data[[1]]) else max(0, lengths(found))
    data <- if (length(data)) as.data.frame(data, optional = TRUE) else list2DF(nrow = rows)
    data[names(found)[lengths(found) == rows]] <- found[lengths(found) == rows]
    for (name in intersect(names, names(Filter(Negate(is_plain), data)))) {
      stop("The column ", dQuote(name, FALSE), " is a list, a matrix or complex; ",
           "give each variable a plain column of its own.", call. = FALSE)
    }
    extras <- eval(substitute(list(weights = weights, offset = offset, subset = subset)), data, scope)
    if (!is.null(kept <- extras$subset)) {
      if (is.logical(kept)) kept <- which(rep_len(kept, rows))
      data <- data[kept, , drop = FALSE]
      extras <- lapply(extras, function(x) x[kept])
    }
    fit <- ask(
      "fit", formula = text(formula), data = pack_frame(data), family = describe_family(family),
      constants = found[lengths(found) != rows], unshrunk = as.list(unshrunk),
      weights = pack_numbers(extras$weights), offset = pack_numbers(extras$offset),
      options = list(prior = prior, noise = text(noise), ...)
    )
    fit$rows$rows <- rownames(data)[as.integer(fit$rows$rows) + 1]
    fit$formula <- formula
    fit$call <- match.call()
    as_grshrink(fit)
  }
})
