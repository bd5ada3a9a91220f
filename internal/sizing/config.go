package sizing

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// config is one level of config.json. Every architecture has keys of its own
// making, so a value of an unexpected type reads as an absent one.
type config map[string]any

func (c config) section(key string) config { m, _ := c[key].(map[string]any); return m }
func (c config) text(key string) string    { s, _ := c[key].(string); return s }

// size returns the first of keys that holds a positive number, or 0.
func (c config) size(keys ...string) int64 {
	for _, key := range keys {
		if n, _ := c[key].(float64); n >= 1 {
			return int64(min(n, math.MaxInt32))
		}
	}
	return 0
}

func (c config) architecture() string {
	names, _ := c["architectures"].([]any)
	if len(names) == 0 && c.size("dim") > 0 && c.size("n_kv_heads") > 0 {
		return "MistralForCausalLM" // params.json names no class
	} else if len(names) == 0 {
		return ""
	}
	name, _ := names[0].(string)
	return name
}

// language returns the section in which a multimodal model keeps its language
// model, or else c.
func (c config) language() config {
	for _, key := range []string{"text_config", "llm_config", "language_config"} {
		if nested := c.section(key); len(nested) > 0 {
			return nested
		}
	}
	return c
}

func (c config) kvHeads() int64 {
	// Falcon-7B and StarCoder say only that all heads share one.
	if c["multi_query"] == true && c["new_decoder_architecture"] != true {
		return 1
	}
	return cmp.Or(c.size("num_key_value_heads", "num_kv_heads", "n_kv_heads", "n_head_kv", "multi_query_group_num"), c.section("attn_config").size("kv_n_heads"))
}

// isLatent reports whether vLLM caches this model's latent. For a type that it
// does not list, it caches whole keys and values despite kv_lora_rank.
func (c config) isLatent() bool {
	return slices.ContainsFunc([]string{"deepseek", "kimi", "glm4_moe_lite", "glm_moe_dsa", "longcat_flash"},
		func(family string) bool { return strings.HasPrefix(c.text("model_type"), family) })
}

func (c config) linearAttention(layers int64) LinearAttention {
	l := LinearAttention{
		KeyHeads: c.size("linear_num_key_heads"), KeyDim: c.size("linear_key_head_dim"),
		ValueHeads: c.size("linear_num_value_heads"), ValueDim: c.size("linear_value_head_dim"),
		Kernel: cmp.Or(c.size("linear_conv_kernel_dim"), 4),
	}
	if l.ValueHeads == 0 {
		return LinearAttention{}
	}
	types, listed := c["layer_types"].([]any)
	if !listed {
		l.Layers = layers - layers/cmp.Or(c.size("full_attention_interval"), 4)
	}
	for _, kind := range types {
		if kind == "linear_attention" && l.Layers < layers {
			l.Layers++
		}
	}
	return l
}

// context returns the longest --max-model-len that vLLM accepts, or 0 for any.
func (c config) context() int64 {
	var length int64
	for _, key := range []string{
		"max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_target_positions",
		"max_sequence_length", "max_seq_length", "seq_len",
	} {
		if n := c.size(key); n > 0 && (length == 0 || n < length) {
			length = n
		}
	}
	rope := c.section("rope_parameters")
	if rope == nil {
		rope = c.section("rope_scaling")
	}
	factor, _ := rope["factor"].(float64)
	switch kind := cmp.Or(rope.text("rope_type"), rope.text("type")); {
	case factor <= 1 || strings.HasPrefix(c.text("model_type"), "gemma3"):
	case kind == "llama3" || kind == "longrope" || kind == "su": // these state the scaled length
	case kind == "yarn":
		length = cmp.Or(rope.size("original_max_position_embeddings"), length)
		fallthrough
	default:
		length = int64(min(float64(length)*factor, math.MaxInt32))
	}
	return max(length, c.size("model_max_length"))
}
