# A program that runs ranks through one scenario, for test_communicator.py. It sees only libplait_comm.
add_executable(comm_scenario scenario.c exercise.c results.c faults.c)
target_link_libraries(comm_scenario PRIVATE plait_comm Threads::Threads)
