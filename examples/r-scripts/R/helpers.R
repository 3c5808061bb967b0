# Shared by the three scripts.

DIGITS <- 3

read_table <- function(path) read.csv(path, stringsAsFactors = TRUE)

write_table <- function(table, path) {
  numbers <- vapply(table, is.numeric, logical(1))
  table[numbers] <- lapply(table[numbers], round, DIGITS)
  write.csv(table, path, row.names = FALSE)
}
