/* The C peer of session_test.go, which has the order of the steps. It joins the session in argv[1]. */
#include "harness.h"

int main(int argc, char **argv) {
	char line[512];
	CHECK(argc == 2);
	snprintf(line, sizeof line, "{\"role\":\"join\",\"target\":\"%s\",\"name\":\"C\",\"bind\":\"127.0.0.1\",\"setup\":true,\"concurrent\":true}", argv[1]);
	player *c = start(line);
	command(c, "{\"cmd\":\"provide\",\"name\":\"score\",\"raw\":true}");
	command(c, "{\"cmd\":\"handle\",\"name\":\"language\"}");
	command(c, "{\"cmd\":\"begin\"}");

	await(c, "\"synced\"", "");
	await(c, "\"load\"", "points=15");
	uint64_t csharp = number_after(await(c, "\"peer_joined\"", "\"C#\""), "\"peer\":");
	uint64_t avatar = number_after(await(c, "\"spawn\"", "\"language\":\"C#\""), "\"id\":");
	uint64_t crate = number_after(await(c, "\"spawn\"", "\"hp\":100"), "\"id\":");
	UNTIL(is_at(c, avatar, 4, 5, 6) && is_at(c, crate, 1, 2, 3)) {}
	note(c, P2PNET_TO_OTHERS, "C is here");

	command(c, "{\"cmd\":\"rpc\",\"name\":\"hit\",\"value\":{\"Damage\":3,\"By\":\"C\"}}");
	snprintf(line, sizeof line, "{\"cmd\":\"call\",\"to\":%" PRIu64 ",\"name\":\"double\",\"value\":21}", csharp);
	command(c, line);
	await(c, "\"cmd\":\"call\"", "\"value\":42");
	uint64_t question = number_after(await(c, "\"event\":\"call\"", "language"), "\"call\":");
	snprintf(line, sizeof line, "{\"cmd\":\"answer\",\"call\":%" PRIu64 ",\"value\":\"C\"}", question);
	command(c, line);
	await(c, "\"By\":\"Go\"", "\"Damage\":1");
	await(c, "\"By\":\"C#\"", "\"Damage\":2");
	await(c, "raw note", "C# to C");
	command(c, "{\"cmd\":\"spawn\",\"kind\":\"ball\"}");
	p2pnet_pose ball = {.id = number_after(await(c, "\"ok\"", "\"cmd\":\"spawn\""), "\"id\":"), .position = {7, 8, 9}, .rotation = {0, 0, 0, 1}};
	CHECK(p2pnet_set_poses(c->session, &ball, 1) == 1);
	note(c, P2PNET_TO_HOST, "C is done");

	CHECK(number_after(await(c, "\"host_changed\"", ""), "\"host\":") == csharp);
	await(c, "\"hp\"", ":50");
	note(c, P2PNET_TO_HOST, "C follows");
	await(c, "raw note", "bye");
	command(c, "{\"cmd\":\"quit\"}");
	await(c, "\"closed\"", "\"status\":0");
	finish(c);
	return 0;
}
