//go:build scrub_sabotage

package store

import (
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The fault suite shows that its checkers can fail by running this build with SABOTAGE=dedup, which
// makes collectors store a batch as often as it is sent. No other build has the switch.
func init() {
	if os.Getenv("SABOTAGE") != "dedup" {
		return
	}
	prelude, _ := scripts.ReadFile("lua/prelude.lua")
	body, _ := scripts.ReadFile("lua/batches.lua")
	batchesScript = redis.NewScript(strings.Replace(string(prelude)+string(body), "if admit(", "if true or admit(", 1))
}
