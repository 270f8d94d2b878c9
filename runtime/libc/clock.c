/* Dates, clocks and sleeping. */
#include "internal.h"
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

static struct tm broken_down;
static char written_out[64];

struct tm *gmtime(const time_t *time) { return gmtime_r(time, &broken_down); }

struct tm *localtime(const time_t *time) {
    tzset();
    return localtime_r(time, &broken_down);
}

/* C17 7.27.3.1 gives this format. */
static char *write_out(const struct tm *time, char *text, size_t size) {
    if (!time) return 0;
    snprintf(text, size, "%.3s %.3s%3d %.2d:%.2d:%.2d %d\n", "SunMonTueWedThuFriSat" + 3 * (time->tm_wday % 7u),
             "JanFebMarAprMayJunJulAugSepOctNovDec" + 3 * (time->tm_mon % 12u), time->tm_mday, time->tm_hour,
             time->tm_min, time->tm_sec, 1900 + time->tm_year);
    return text;
}

char *asctime(const struct tm *time) { return write_out(time, written_out, sizeof written_out); }
char *asctime_r(const struct tm *time, char *text) { return write_out(time, text, 26); }
char *ctime(const time_t *time) { return asctime(localtime(time)); }
char *ctime_r(const time_t *time, char *text) { return asctime_r(localtime_r(time, &(struct tm){0}), text); }

int clock_gettime(clockid_t clock, struct timespec *time) { return SYSTEM(clock_gettime, clock, time); }
int clock_getres(clockid_t clock, struct timespec *step) { return SYSTEM(clock_getres, clock, step); }
int timespec_get(struct timespec *time, int base) { return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, time); }
int gettimeofday(struct timeval *time, void *zone) { return SYSTEM(gettimeofday, time, zone); }
clock_t times(struct tms *used) { return SYSTEM(times, used); }
int getrusage(__rusage_who_t who, struct rusage *used) { return SYSTEM(getrusage, who, used); }

int nanosleep(const struct timespec *time, struct timespec *left) { return SYSTEM(nanosleep, time, left); }
int usleep(useconds_t time) { return nanosleep(&(struct timespec){time / 1000000, time % 1000000 * 1000}, 0); }

unsigned sleep(unsigned seconds) {
    struct timespec time = {seconds, 0};
    return nanosleep(&time, &time) ? time.tv_sec : 0;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    return -RAW(clock_nanosleep, clock, flags, time, left);
}
