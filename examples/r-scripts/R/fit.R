# A linear model, with bootstrap intervals. The one argument is the seed.
source("R/helpers.R")
set.seed(as.integer(commandArgs(trailingOnly = TRUE)[1]))

teeth <- read_table("results/clean.csv")
estimate <- function(rows) coef(lm(length ~ log2(dose) + supplement, teeth[rows, ]))
draws <- replicate(200, estimate(sample(nrow(teeth), replace = TRUE)))

write_table(
  data.frame(
    term = rownames(draws),
    estimate = estimate(seq_len(nrow(teeth))),
    low = apply(draws, 1, quantile, 0.025),
    high = apply(draws, 1, quantile, 0.975)
  ),
  "results/fit.csv"
)
