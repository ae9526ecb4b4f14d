# The latest Python that Beam has wheels for.
BUILT_FOR := $(shell cat .python-version)
PYTHON ?= $(if $(shell command -v python$(BUILT_FOR)),python$(BUILT_FOR),python3)
FOUND = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())' 2>/dev/null)
EXTRAS ?= dev
BENCHMARKS ?= scoring readers scaling streaming service judge long_posts monitoring training multilingual semantic loria forum
BIN := .venv/bin
# One stamp for each choice of extras, so that asking for others installs them.
STAMP := .venv/installed-$(EXTRAS)

.PHONY: install demo test soak lint bench reproduce starter needs-data

install: $(STAMP)

$(STAMP): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || { \
	  echo "forum-qe needs Python 3.14 or later, and $(PYTHON) is missing or older."; \
	  echo "Install it, then run: make install PYTHON=/path/to/python$(BUILT_FOR)"; exit 1; }
	@test ! -d .venv/lib || test -d .venv/lib/python$(FOUND) || { \
	  echo ".venv was made with another Python than $(FOUND). Delete .venv, and run this again."; exit 1; }
	@test -d .venv || test $(FOUND) = $(BUILT_FOR) || \
	  echo "Compiling Beam for Python $(FOUND), which takes up to 20 minutes. With python$(BUILT_FOR) there is no need."
	$(PYTHON) -m venv .venv
	PYTHONWARNINGS='ignore:Editable installation' $(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@

demo: install
	@$(BIN)/qe demo

# A file stays in one process, where its tests share fixtures and servers.
test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_FLAGS)

soak: install
	$(BIN)/pytest -m soak $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TINY=1 only shows that they run. One that fails does not stop the others.
bench: needs-data needs-psql needs-apertium needs-redis-server
	@$(MAKE) --silent install EXTRAS=dev,judge,finetuning,redis,semantic,spelling,tagger
	@for name in $(BENCHMARKS); do \
	  printf '\n### %s\n' $$name; \
	  $(BIN)/python -m tests.benchmarks.$$name --data "$(DATA)" $(if $(TINY),--tiny) || failed="$$failed $$name"; \
	done; test -z "$$failed" || { echo "These benchmarks failed:$$failed"; exit 1; }

reproduce: needs-data needs-apertium
	@$(MAKE) --silent install EXTRAS=dev,spelling,tagger
	@for name in en_core_web_sm de_core_news_sm; do $(BIN)/pip show --quiet $$name 2>/dev/null || { \
	  echo "This needs a spaCy pipeline. Run: $(BIN)/python -m spacy download $$name"; exit 1; }; done
	$(BIN)/python -m experiments.loria --data "$(DATA)" --output build/reproduce
	$(BIN)/python -m experiments.forum --data "$(DATA)" --output build/reproduce

starter: install needs-data
	$(BIN)/qe train starter --data "$(DATA)" --output models/starter

needs-data:
	@test -d "$(DATA)" || { echo "This needs the public data sets that docs/data.md lists. Add DATA=their/directory."; exit 1; }

needs-%:
	@command -v $* >/dev/null || { echo "This needs $*. docs/data.md lists the programs to install."; exit 1; }
