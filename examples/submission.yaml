# yaml-language-server: $schema=../schemas/submission.schema.json
# Only model_repo is required.
model_repo: mistralai/Mistral-Small-24B-Instruct-2501
developer_uid: example_team
quantization: fp8
alias: chat
generation_params:
  temperature: 0.9
  top_k: 60
  stopping_words: ["\n", "</s>", "####"]
  max_input_tokens: 2048
  best_of: 8
formatter:
  memory_template: "{bot_name}'s persona: {memory}\n"
  prompt_template: ""
  user_template: "You: {message}\n"
  response_template: "####\n{bot_name}:"
  truncate_by_message: true
