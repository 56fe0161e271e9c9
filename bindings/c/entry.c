/* The calls of p2pnet.h. Each goes to a Go function, which only reads what is const here. */
#include "entry.h"

#include "_cgo_export.h"

#define IN_GO(type, call)     \
	int entered = enter_go(); \
	type result = call;       \
	leave_go(entered)

int64_t p2pnet_open(const char *options) {
	IN_GO(int64_t, goOpen((char *)options));
	return result;
}

int32_t p2pnet_send(int64_t session, const char *command) {
	IN_GO(int32_t, goSend(session, (char *)command));
	return result;
}

int32_t p2pnet_poll(int64_t session, char *buffer, int32_t size) {
	IN_GO(int32_t, goPoll(session, (GoUint8 *)buffer, size));
	return result;
}

int32_t p2pnet_peek(int64_t session) {
	IN_GO(int32_t, goPeek(session));
	return result;
}

void p2pnet_close(int64_t session) {
	IN_GO(int32_t, goClose(session));
	(void)result;
}

void p2pnet_close_all(void) {
	IN_GO(int32_t, goCloseAll());
	(void)result;
}

int32_t p2pnet_closing(void) {
	IN_GO(int32_t, goClosing());
	return result;
}

int64_t p2pnet_clock(int64_t session) {
	IN_GO(int64_t, goClock(session));
	return result;
}

int32_t p2pnet_get_poses(int64_t session, p2pnet_pose *poses, int32_t count) {
	IN_GO(int32_t, goGetPoses(session, poses, count));
	return result;
}

int32_t p2pnet_set_poses(int64_t session, p2pnet_pose *poses, int32_t count) {
	IN_GO(int32_t, goSetPoses(session, poses, count));
	return result;
}

int32_t p2pnet_raise(int64_t session, const char *name, int64_t to, int32_t channel, int32_t lane, const void *data,
                     int32_t size) {
	IN_GO(int32_t, goRaise(session, (char *)name, to, channel, lane, (GoUint8 *)data, size));
	return result;
}

int32_t p2pnet_poll_raw(int64_t session, p2pnet_event *event, void *buffer, int32_t size) {
	IN_GO(int32_t, goPollRaw(session, event, buffer, size));
	return result;
}

int32_t p2pnet_write_microphone(int64_t session, const float *samples, int32_t count) {
	IN_GO(int32_t, goWriteMicrophone(session, (float *)samples, count));
	return result;
}

int32_t p2pnet_read_speaker(int64_t session, float *samples, int32_t count) {
	IN_GO(int32_t, goReadSpeaker(session, samples, count));
	return result;
}
