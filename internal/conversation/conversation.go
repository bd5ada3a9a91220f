// Package conversation supplies what the stress check and the scorer say to a
// model: built-in conversations, which are model-written, and users' own.
package conversation

// Conversation is a chat that awaits the bot's reply. Its keys are those of a
// :predict request.
type Conversation struct {
	Memory      string    `json:"memory,omitempty" doc:"The bot's persona."`
	Prompt      string    `json:"prompt,omitempty" doc:"The scene."`
	BotName     string    `json:"bot_name,omitempty" doc:"The sender whose messages are the bot's."`
	UserName    string    `json:"user_name,omitempty" doc:"The user's name."`
	ChatHistory []Message `json:"chat_history" required:"true" doc:"The messages, the oldest first."`
}

// Message is one turn of a Conversation.
type Message struct {
	Sender  string `json:"sender" required:"true" doc:"Who wrote it."`
	Message string `json:"message" required:"true" doc:"The text."`
}
