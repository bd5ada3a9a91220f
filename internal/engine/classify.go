package engine

import (
	"cmp"
	"context"
	"slices"
)

// ClassifyRequest asks about each text of Input, or else about the one conversation in Messages.
type ClassifyRequest struct {
	Model    string    `json:"model,omitempty"`
	Input    []string  `json:"input,omitempty"`
	Messages []Message `json:"messages,omitempty"`
	// MaxTokens of each input are read, from its end. 0 is the model's whole context.
	MaxTokens int `json:"truncate_prompt_tokens"`
}

// Classify returns the raw logits of each input, by class.
func (c *Client) Classify(ctx context.Context, req ClassifyRequest) ([][]float64, error) {
	const path = "/classify"
	req.MaxTokens = cmp.Or(req.MaxTokens, -1)
	var reply struct {
		failure
		Data []struct {
			Index int       `json:"index"`
			Probs []float64 `json:"probs"`
		} `json:"data"`
	}
	err := c.call(ctx, path, struct {
		ClassifyRequest
		TruncationSide string `json:"truncation_side"`
		UseActivation  bool   `json:"use_activation"`
	}{req, "left", false}, &reply)
	if err != nil {
		return nil, err
	}
	logits := make([][]float64, max(len(req.Input), 1))
	for _, d := range reply.Data {
		if d.Index >= 0 && d.Index < len(logits) {
			logits[d.Index] = d.Probs
		}
	}
	if i := slices.IndexFunc(logits, func(l []float64) bool { return len(l) == 0 }); i >= 0 {
		return nil, malformed(path, "no scores for input %d of %d", i+1, len(logits))
	}
	return logits, nil
}
