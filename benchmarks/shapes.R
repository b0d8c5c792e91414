# Fits each draw in a file with scam and with mgcv's scasm: Rscript shapes.R draws.csv out.csv bs family
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({library(mgcv); library(scam)})
draws <- read.csv(arguments[1])
bs <- arguments[3]
constraint <- c(mpi = "m+", mpd = "m-", cx = "c+", cv = "c-")[[bs]]
family <- get(arguments[4])()
others <- if ("z" %in% names(draws)) "+ s(z)" else ""
peers <- list(
  scam = function(d) scam(as.formula(sprintf("y ~ s(x, bs='%s') %s", bs, others)), family, d),
  scasm = function(d) {
    scasm(as.formula(sprintf("y ~ s(x, bs='sc', xt='%s') %s", constraint, others)), family, d)
  }
)
fits <- lapply(split(draws, draws$draw), function(d) {
  do.call(cbind, lapply(names(peers), function(name) {
    start <- proc.time()[["user.self"]]
    fit <- tryCatch(suppressWarnings(peers[[name]](d)), error = function(e) NULL)
    seconds <- proc.time()[["user.self"]] - start
    values <- if (is.null(fit)) rep(NA, nrow(d)) else as.vector(fit$linear.predictors)
    setNames(data.frame(values, seconds), c(name, paste0(name, "_seconds")))
  }))
})
write.csv(do.call(rbind, fits), arguments[2], row.names = FALSE)
