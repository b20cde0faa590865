environment 3.11
install_project pytest
run_tests tests/libraries/packaging
