package demo

const opening = `A small shop is now running: three gRPC services on %d hosts, with shoppers.
It stores no logs or metrics. Each query below goes out to the hosts, runs
there for a few seconds, and expires.
`

const closing = `
Queries found two planted faults: the canary build of payments fails every charge
in yen, and one shopper is a bot. Replay found four in the new build: a status,
a changed field, a missing field and a reordered list. To ask your own questions,
leave "scrub dev --demo" running, and start with "scrub streams".
`

var story = []chapter{
	{
		title: "Shoppers say that orders fail. Which calls go wrong?",
		args: query(`SELECT method, count(*) AS calls,
count(*) FILTER (WHERE code = 'Internal') AS broken,
percentile(duration_ms, 99) AS p99_ms
FROM grpc.server GROUP BY method ORDER BY broken DESC, method FOR 3s`),
	},
	{
		title: "Which charges? Any field of a request can be asked about.",
		args: query(`SELECT _labels.build AS build, request.currency AS currency,
count(*) AS charges, count(*) FILTER (WHERE code = 'Internal') AS broken
FROM grpc.server WHERE _service = 'payments' AND method LIKE '%/Charge'
GROUP BY 1, 2 ORDER BY broken DESC, 1, 2 FOR 3s`),
	},
	{
		title: "Watch the next three happen.",
		args: query(`SELECT _host, request.amount AS yen, error FROM grpc.server
WHERE _service = 'payments' AND code = 'Internal' LIMIT 3 FOR 30s`),
	},
	{
		title: "Follow one through all three services, with the debug lines that nobody stores.",
		args:  []string{"trace", "--where", "code = 'Internal'", "--limit", "1"},
	},
	{
		title:  "Whose cards are they? Scrub refuses: secrets stay on their hosts.",
		args:   query(`SELECT request.card.card_number FROM grpc.server`),
		status: statusRefused,
	},
	{
		title: "Services also log their own structs. Who searches most, second by second?",
		args: query(`SELECT user_id, count(*) AS searches, sum(hits) AS found
FROM search GROUP BY 1 ORDER BY searches DESC LIMIT 2 WINDOW 1s FOR 3s`),
	},
	{
		title: "A release is due. Record what the shop is really asked, and how it answers.",
		args:  []string{"capture", "--all", "--for", "2s"},
	},
	{
		title: "Replay that against the build that is live. The baseline shows which fields are noise.",
		args:  replay(sameBuild),
	},
	{
		title:  "And now against the new build.",
		args:   replay(newBuild),
		status: statusFailed,
	},
}

// These stand in the story for the addresses of builds that start only when it is told.
const (
	baseline  = "BASELINE"
	sameBuild = "SAME"
	newBuild  = "NEW"
)

func replay(target string) []string {
	return []string{"replay", "--target", target, "--baseline", baseline}
}

func query(sql string) []string { return []string{"query", sql} }
