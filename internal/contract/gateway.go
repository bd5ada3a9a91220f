package contract

// The gateway's flags that the templater sets. KServe adds --model_name,
// --predictor_host and --http_port.
var (
	SubmissionFile = Flag{Name: "submission", Usage: "read the submission from `FILE`"}
	RewardURL      = Flag{Name: "reward-url", Usage: "rank replies with the classifier at `BASE`/classify"}
	RewardModel    = Flag{Name: "reward-model", Usage: "the `NAME` that the classifier serves under"}

	Gateway = Step{Binary: "gateway", Flags: []Flag{SubmissionFile, RewardURL, RewardModel}}
)

// GatewayHealthPath answers 200 while the gateway runs, and GatewayReadyPath
// while its engine answers too. Neither needs the API key.
const (
	GatewayHealthPath = "/health"
	GatewayReadyPath  = "/ready"
)
