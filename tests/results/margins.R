# Records marginaleffects' answers in margins.csv. Run it from the top of the checkout:
#   Rscript tests/results/margins.R
library(marginaleffects)
wage <- read.csv("data/wage.csv")
wage$high <- as.numeric(wage$wage > 150)
wage$count <- round(wage$wage / 40)
wage$t <- wage$year - 2002
exact <- glm.control(epsilon = 1e-14, maxit = 100)
fits <- list(
  gaussian = lm(wage ~ log(age) * jobclass + I(t^2) + t:age + education, wage),
  binomial = glm(high ~ age * jobclass + I(age^2) + t + education, binomial, wage, control = exact),
  poisson = glm(count ~ age + sqrt(age):t + jobclass + education + offset(log(t)), poisson, wage,
                control = exact),
  gamma = glm(wage ~ I(age^2) + I(1 / age) + t + jobclass + education, Gamma("log"), wage,
              control = exact)
)
rows <- lapply(names(fits), function(family) {
  ask <- function(case, ...) {
    found <- as.data.frame(avg_slopes(fits[[family]], numderiv = "fdcenter", ...))
    data.frame(family, case, variable = found$term, effect = found$estimate, se = found$std.error)
  }
  rbind(
    ask("all", variables = c("age", "education", "jobclass", "t"), newdata = wage),
    ask("by", variables = "age", by = "jobclass", newdata = wage),
    ask("at", variables = "jobclass", newdata = transform(wage, age = 30))
  )
})
write.csv(do.call(rbind, rows), "tests/results/margins.csv", row.names = FALSE)
