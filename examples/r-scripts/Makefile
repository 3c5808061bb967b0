SEED = 42

all: results/growth.pdf

results/clean.csv: R/clean.R R/helpers.R data/tooth-growth.csv
	mkdir -p results
	Rscript R/clean.R

results/fit.csv: R/fit.R R/helpers.R results/clean.csv
	Rscript R/fit.R $(SEED)

results/growth.pdf: R/plot.R R/helpers.R results/clean.csv results/fit.csv
	Rscript R/plot.R

.PHONY: all
