"""launch.py SECONDS COMMAND...: runs it, and prints its status, seconds, peak kB and bytes read.

A process starts with its parent's peak memory, so the parent has to be as small as this one.
"""

import os
import signal
import sys
import time


def bytes_read() -> int:
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


def main() -> None:
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
    read_before = bytes_read()
    start = time.perf_counter()
    child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, file_actions=silence, setpgroup=0)
    for stop in (signal.SIGALRM, signal.SIGINT):
        signal.signal(stop, lambda *_: os.killpg(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, bytes_read() - read_before)


if __name__ == "__main__":
    main()
