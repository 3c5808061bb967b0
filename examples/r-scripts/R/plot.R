source("R/helpers.R")

teeth <- read_table("results/clean.csv")
fit <- read_table("results/fit.csv")$estimate
colours <- c("#0072B2", "#E69F00")

pdf("results/growth.pdf", width = 5, height = 4)
plot(length ~ log2(dose), teeth, col = colours[supplement], pch = 19, bty = "l")
abline(fit[1], fit[2], col = colours[1])
abline(fit[1] + fit[3], fit[2], col = colours[2])
legend("topleft", levels(teeth$supplement), col = colours, pch = 19, bty = "n")
invisible(dev.off())
