environment 3.10
install_project --no-deps
install "simple-rl-envs[test]" numpy==1.23.5 gymnasium==1.2.2 pettingzoo==1.27.0
run_tests "${CORE_TESTS[@]}"
