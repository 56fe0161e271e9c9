/*
 * p2pnet: peer-to-peer multiplayer for games, as a C library.
 *
 * A session is a "p2pnet host", "join" or "play" inside your process. It takes
 * the commands of docs/json.md and gives its events, and all of the p2pnet
 * tools work on it. Four calls are enough: open, send, poll and close. The
 * others do without JSON what a game does in every frame.
 *
 * These hold for every call:
 *  - It does not wait for the network. Sessions run on the library's threads.
 *  - It never calls back, and keeps no pointer that it was given.
 *  - Any thread may make it, but not a signal handler or the child of a fork.
 *  - A negative result is an error. The call has then changed nothing, no event
 *    is lost, and p2pnet_error says what was wrong.
 *  - Text is UTF-8 and ends with a zero byte.
 *
 * The library stays loaded until the process ends, even after dlclose.
 */
#ifndef P2PNET_H
#define P2PNET_H

#include <stdint.h>

#ifndef P2PNET_API
#define P2PNET_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

enum {
	P2PNET_BAD_HANDLE = -1,   /* no such session, or it has been closed */
	P2PNET_BAD_ARGUMENT = -2, /* a null pointer, an unknown option, a value out of range */
	P2PNET_BAD_JSON = -3,
	P2PNET_SHORT_BUFFER = -4, /* the event stays first in the queue */
	P2PNET_FULL = -5,         /* too much waits already: poll, and try again in the next frame */
	P2PNET_NOT_READY = -6,    /* the event "synced" has yet to come */
	P2PNET_ENDED = -7,        /* the session is over; poll what is left, and close it */
	P2PNET_NOT_FOUND = -8,    /* no such object or peer */
	P2PNET_NOT_ALLOWED = -9,  /* such as moving another player's object */
	P2PNET_INTERNAL = -10     /* a fault in p2pnet; please report p2pnet_error's text */
};

/*
 * Returns the cause of this thread's latest error, or "". The text is the
 * library's, and lasts until the thread's next call.
 */
P2PNET_API const char *p2pnet_error(void);

/* ---- Sessions ---- */

/*
 * Starts a session, and returns its handle, which is positive and never used
 * again. The options are a JSON object:
 *
 *     {"role":"host","name":"Ada","port":7777,"migrate":true}
 *     {"role":"join","target":"60N00GM7K1","connect-timeout":"10s"}
 *     {"role":"play","game":"chess"}
 *
 * Besides "role" and "target", they are the flags of that command, as its
 * --help lists them. No config file or environment variable is read.
 *
 * Bad options are an error here. What goes wrong later, such as a port in use or
 * a wrong password, is the event "error". A host begins with the event
 * "listening", a joiner with "connected", and both go on to "synced". The last
 * event is always "closed", whose "status" is the command's exit status.
 */
P2PNET_API int64_t p2pnet_open(const char *options);

/*
 * Queues a command, such as {"cmd":"chat","text":"hi"}, and returns 0. Its
 * answer is the event "ok" or "command_error". A console line that starts with
 * a slash works too. Commands run from "synced" on, each after the answer to the
 * last, unless the option "concurrent" lets them overlap. One may have 8 MiB.
 * Once 4,096 or 64 MiB wait for their turn, the result is P2PNET_FULL.
 */
P2PNET_API int32_t p2pnet_send(int64_t session, const char *command);

/*
 * Moves the next event into the buffer, as one JSON object and a zero byte, and
 * returns its length without that byte. It returns 0 if there is none. In each
 * frame, call it until it does.
 *
 * A game that falls behind gets only the newest "motion" of each object and
 * "stats" of each peer. Once 4 MiB of events wait, the session waits for the game.
 */
P2PNET_API int32_t p2pnet_poll(int64_t session, char *buffer, int32_t size);

/* Returns the size of buffer that p2pnet_poll needs for the next event, or 0 if there is none. */
P2PNET_API int32_t p2pnet_peek(int64_t session);

/*
 * Leaves the session, and frees the handle and the events that wait. The
 * goodbye, and any save or capture, are finished in the background; a session
 * that is opened meanwhile starts after that, and so can have the same port.
 * Commands that still wait for their turn are dropped. To lose none, send
 * {"cmd":"quit"} and poll until "closed" first. A bad handle is ignored.
 */
P2PNET_API void p2pnet_close(int64_t session);

/* Closes every session. An editor calls it before it reloads the scripts that hold the handles. */
P2PNET_API void p2pnet_close_all(void);

/*
 * Returns how many closed sessions are still saying goodbye. Wait for 0 before
 * the process ends, or the others may notice only at their time-out. On Linux,
 * exit does that by itself, for up to two seconds.
 */
P2PNET_API int32_t p2pnet_closing(void);

/* Returns the time on the clock that all peers share, in microseconds. */
P2PNET_API int64_t p2pnet_clock(int64_t session);

/* ---- Poses ---- */

enum {
	P2PNET_POSE_LOCAL = 1,   /* get: relative to the object's parent, if it has one */
	P2PNET_POSE_TELEPORT = 2 /* set: no peer draws the object on its way there */
};

/* 56 bytes, with no padding. */
typedef struct p2pnet_pose {
	uint64_t id;        /* the object's, from its "spawn" event */
	double position[3]; /* x, y, z, in metres */
	float rotation[4];  /* a quaternion: x, y, z, w */
	uint32_t flags;     /* yours: P2PNET_POSE_LOCAL, P2PNET_POSE_TELEPORT, or 0 */
	int32_t status;     /* the library's: 0, or this entry's error */
} p2pnet_pose;

/*
 * Fills in where to draw each of count objects at this moment: your own at their
 * latest poses, and the others smoothly. You set id and flags. It returns how
 * many it found. The rest keep their poses, and get the status P2PNET_NOT_FOUND.
 */
P2PNET_API int32_t p2pnet_get_poses(int64_t session, p2pnet_pose *poses, int32_t count);

/*
 * Moves count objects of yours, and returns how many it moved. Each of the rest
 * gets a status that says why not. The pose of an attached object is relative
 * to its parent. Call it in every frame; the library decides what to send.
 */
P2PNET_API int32_t p2pnet_set_poses(int64_t session, p2pnet_pose *poses, int32_t count);

/* ---- Raw events ---- */

enum { P2PNET_TO_ALL = -1, P2PNET_TO_OTHERS = -2, P2PNET_TO_HOST = -3 };

enum {
	P2PNET_RELIABLE = 0,   /* arrives, and in order */
	P2PNET_UNRELIABLE = 1, /* may be lost, or pass another */
	P2PNET_SEQUENCED = 2   /* may be lost, but never arrives after a newer one */
};

/*
 * Raises an event whose payload is size bytes, as the command "rpc" does, and
 * returns 0. No answer follows. "to" is a peer's id, or one of P2PNET_TO_*.
 * "lane" is 0 to 7 on the reliable channel, the stream's number on the sequenced
 * one, and otherwise 0. A reliable event never passes an earlier command: while
 * one waits for its turn, the result is P2PNET_FULL.
 */
P2PNET_API int32_t p2pnet_raise(int64_t session, const char *name, int64_t to, int32_t channel, int32_t lane,
                                const void *data, int32_t size);

enum { P2PNET_EVENT_JSON = 1, P2PNET_EVENT_RAW = 2 };

/* 272 bytes, with no padding. All but size are zero for a JSON event. */
typedef struct p2pnet_event {
	int32_t size;    /* of what is in the buffer, without the zero byte after it */
	uint32_t from;   /* the peer that raised it */
	int32_t channel; /* P2PNET_RELIABLE, P2PNET_UNRELIABLE or P2PNET_SEQUENCED */
	int32_t lane;
	char name[256];
} p2pnet_event;

/*
 * Is p2pnet_poll for a game that has raw events: both take from one queue, so
 * the order is kept. For an "rpc" whose payload is not typed, it puts the payload
 * itself in the buffer and returns P2PNET_EVENT_RAW. For any other event it puts
 * the JSON there and returns P2PNET_EVENT_JSON. It returns 0 if there is none.
 * After P2PNET_SHORT_BUFFER, the buffer needs event->size + 1 bytes.
 */
P2PNET_API int32_t p2pnet_poll_raw(int64_t session, p2pnet_event *event, void *buffer, int32_t size);

/* ---- Voice ---- */

/*
 * With the option "voice", the game is the sound card: the library opens no
 * device. Samples run from -1 to 1, at the options "microphone-rate" and
 * "speaker-rate", which are 48000 by default. These two calls do not wait for
 * the session's other work, so the audio thread may make them. Both return 0.
 */

/* Takes the microphone's next count samples, in mono. Outside the session's life they are dropped. */
P2PNET_API int32_t p2pnet_write_microphone(int64_t session, const float *samples, int32_t count);

/*
 * Fills samples with the next count samples of the others' voices, in pairs of
 * left and right, so count is even. Call it at the pace of playback, in silence
 * too: it is the clock of the voices. Outside the session's life it gives silence.
 */
P2PNET_API int32_t p2pnet_read_speaker(int64_t session, float *samples, int32_t count);

#ifdef __cplusplus
}
#endif

#endif
