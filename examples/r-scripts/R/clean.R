source("R/helpers.R")

raw <- na.omit(read_table("data/tooth-growth.csv"))
clean <- data.frame(
  supplement = ifelse(raw$supp == "OJ", "orange juice", "ascorbic acid"),
  dose = raw$dose,
  length = raw$len
)
write_table(clean, "results/clean.csv")
