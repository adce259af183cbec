package auth

// policy is the role that each RPC, by its full name, and each HTTP route, by the pattern that it was
// registered with, needs. A server with tokens refuses whatever is not here, even to an admin.
var policy = map[string]Role{
	"/grpc.health.v1.Health/Check": Anyone,
	"/grpc.health.v1.Health/List":  Anyone,
	"/grpc.health.v1.Health/Watch": Anyone,

	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      Known,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": Known,

	"/scrub.v1.LeaseService/Attach": Host,

	"/scrub.v1.CollectorService/Report": Host,

	"/scrub.v1.EventService/Publish": Publish,

	// The handlers ask more of some queries, and of a caller who is not a query's owner.
	"/scrub.v1.ControlService/RunQuery":       Query,
	"/scrub.v1.ControlService/CreateQuery":    Query,
	"/scrub.v1.ControlService/GetQuery":       Query,
	"/scrub.v1.ControlService/ListQueries":    Query,
	"/scrub.v1.ControlService/ExtendQuery":    Query,
	"/scrub.v1.ControlService/CancelQuery":    Query,
	"/scrub.v1.ControlService/WatchResults":   Query,
	"/scrub.v1.ControlService/DiagnoseQuery":  Query,
	"/scrub.v1.ControlService/RunTrace":       Capture,
	"/scrub.v1.ControlService/ListHosts":      Query,
	"/scrub.v1.ControlService/ListCollectors": Known, // A sender finds them by this.
	"/scrub.v1.ControlService/ListStreams":    Query,
	"/scrub.v1.ControlService/TailEvents":     Query,

	"/scrub.v1.ControlService/CheckQuery":       Query,
	"/scrub.v1.ControlService/SaveQuery":        Query,
	"/scrub.v1.ControlService/ListSavedQueries": Query,
	"/scrub.v1.ControlService/DeleteSavedQuery": Query,
	"/scrub.v1.ControlService/RunSavedQuery":    Query,
	"/scrub.v1.ControlService/GetSession":       Query,

	// The console's files hold no data, and its bridge only makes the RPCs above, as the caller.
	"GET /{$}":           Anyone,
	"GET /assets/":       Anyone,
	"POST /api/{method}": Anyone,

	"GET /healthz": Anyone,
	"GET /readyz":  Anyone,
	"GET /metrics": Known,

	"/v1/events": Publish,
}
