# The settings for inferenceservice.yaml. A submission that names no
# reward_model gets the one called default.
reward_models:
  default:
    url: http://reward-predictor.slipway-serving.svc
    model: reward
    input: chat # this model was trained on its chat template
