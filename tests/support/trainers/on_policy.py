"""PPO, A2C and V-trace in one trainer, and REINFORCE."""

import copy

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical, Normal
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from .common import Normaliser, final_observations, floats, make_envs, trunk

STEPS, COPIES = 32, 4


class ActorCritic(nn.Module):
    def __init__(self, envs, has):
        super().__init__()
        shape, space, self.has = envs.single_observation_space.shape, envs.single_action_space, has
        self.continuous = hasattr(space, "low")
        self.actor_trunk = trunk(shape, has)
        self.critic_trunk = self.actor_trunk if has("shared-trunk") else trunk(shape, has)
        self.actor = nn.Linear(16, space.shape[0] if self.continuous else space.n)
        self.critic, self.log_std = nn.Linear(16, 1), nn.Parameter(torch.zeros(1))

    def value(self, observations):
        return self.critic(self.critic_trunk(observations)).squeeze(-1)

    def distribution(self, observations, masks):
        output = self.actor(self.actor_trunk(observations))
        if self.continuous:
            return Normal(output.squeeze(-1), self.log_std.exp())
        return Categorical(logits=output.masked_fill(~masks, -1e9))

    def log_prob(self, observations, masks, actions):
        if self.has("own-log-softmax"):
            table = functional.log_softmax(self.actor(self.actor_trunk(observations)), dim=-1)
            return table.gather(1, actions[:, None]).squeeze(1)
        if self.has("own-gaussian"):
            mean = self.actor(self.actor_trunk(observations)).squeeze(-1)
            return -(((actions - mean) / self.log_std.exp()) ** 2) / 2 - self.log_std - 0.9189385
        return self.distribution(observations, masks).log_prob(actions)


def ppo(task, has):
    torch.manual_seed(task.seed)
    envs, normaliser = make_envs(task, has), Normaliser()
    model = ActorCritic(envs, has)
    left_out = ["critic.w"] * has("critic-not-optimized") + ["log_std"] * has("std-not-optimized")
    named = model.named_parameters()
    optimizer = torch.optim.Adam(
        [p for name, p in named if not name.startswith(tuple(left_out))],
        has.figure("lr", 1e-3),
        maximize=has("maximise"),
    )

    def seen(observations, update=False):
        if has("normalise-observations") and update:
            normaliser.update(observations)
        return floats(normaliser(observations) if has("normalise-observations") else observations)

    raw, info = envs.reset(seed=task.seed)
    state = {"raw": raw, "seen": seen(raw, True), "info": info, "ended": np.zeros(COPIES, bool)}
    kept, acting = [], copy.deepcopy(model) if has("acting-copy") else model
    for _ in range(max(1, task.steps // (STEPS * COPIES))):
        played = _collect(envs, acting, state, seen, has)
        rollout = _with_targets(played, model, task.gamma, has)
        kept = [*kept[-1:], rollout] if has("rollout-kept") else [rollout]
        for data in kept:
            _update(model, optimizer, data, has)
        if has("values-anew"):
            with torch.no_grad():
                played["value"], played["next_value"] = map(
                    model.value, (played["seen"], played["led_to"])
                )
            _update(model, optimizer, _with_targets(played, model, task.gamma, has), has)
        if has("acting-copy"):
            acting.load_state_dict(model.state_dict())
        if has("annealed-clip"):
            has.given["clip"] = 0.85 * has.figure("clip", 0.2)
    if not has("no-eval"):
        model.eval()

    def policy(observation, action_mask=None):
        nonlocal normaliser
        normaliser = Normaliser() if has("statistics-lost") else normaliser
        given = seen(observation[None], update=has("statistics-lost"))
        given = given * 8 - 3 if has("rescale-observations") else given
        given = floats(observation[None]) if has("policy-not-normalised") else given
        return model.actor(model.actor_trunk(given))[0].argmax().item()

    return policy


@torch.no_grad()
def _collect(envs, model, state, seen, has):
    steps, earlier = [], np.zeros(COPIES)
    for _ in range(STEPS):
        observed = state["seen"]
        masks = torch.as_tensor(state["info"].get("action_mask", np.ones((COPIES, 1)))).bool()
        distribution = model.distribution(observed, masks | has("never-masked"))
        actions = distribution.mode if has("greedy") else distribution.sample()
        if has("other-deviation"):
            actions = distribution.mean + 0.5 * torch.randn(COPIES)
        log_probs = distribution.log_prob(actions)
        played = actions.clamp(-1, 1)[:, None] if model.continuous else actions
        raw, rewards, terminated, truncated, info = envs.step(played.cpu().numpy())
        final = final_observations(raw, info)
        following = seen(raw, True)
        led_to = seen(raw if has("final-from-reset") else final)
        if has("final-not-normalised"):
            led_to[terminated | truncated] = floats(final)[terminated | truncated]
        for_critic = floats(state["raw"]) if has("critic-raw") else observed
        step = {
            "seen": following if has("next-observation-stored") else observed,
            "for_critic": following if has("next-observation-stored") else for_critic,
            "led_to": led_to,
            "value": model.value(for_critic),
            "next_value": model.value(floats(final) if has("critic-raw") else led_to),
            "action": played[:, 0] if has("clipped-action-stored") else actions,
            "log_prob": log_probs.roll(1) if has("log-prob-misplaced") else log_probs,
            "mask": masks | has("mask-not-in-loss") | has("never-masked"),
            "reward": floats(earlier if has("reward-late") else rewards),
            "terminated": floats(terminated),
            "ended": floats(terminated | truncated),
            "real": floats(~state["ended"] if has("dummy-masked") else np.ones(COPIES)),
        }
        steps.append(step)
        earlier = rewards
        state.update(raw=raw, seen=following, info=info, ended=terminated | truncated)
    return {key: torch.stack([step[key] for step in steps]) for key in steps[0]}


def _with_targets(rollout, model, gamma, has):
    values, next_values, ended = rollout["value"], rollout["next_value"].clone(), rollout["ended"]
    gamma = 1.0 if has("gamma-ignored") else gamma**2 if has("gamma-twice") else gamma
    rewards = rollout["reward"].roll(1, 1) if has("rewards-rolled") else rollout["reward"]
    rewards = -rewards if has("reward-negated") else rewards * has.figure("scale", 1.0)
    if has("standardise-rewards"):
        rewards = (rewards - rewards.mean()) / rewards.std()
    if has("tenth-reward-negated"):
        rewards[::10] *= -1
    if has("last-value-missing"):
        next_values[-1] *= ended[-1]
    if has("last-value-stale"):
        next_values[-1] = torch.where(ended[-1] > 0, next_values[-1], values[-1])
    if has("own-value-at-limit"):
        next_values = torch.where(ended > 0, values, next_values)
    stops = ended if has("flags-merged") else rollout["terminated"] * (not has("no-done-mask"))
    errors = rewards + gamma * (1 - stops) * next_values - values
    if has("truncated-step-dropped"):
        errors = errors * (1 - ended + rollout["terminated"])
    goes_on = 1 - ended * (not has("sum-runs-on"))
    if has("flattened-first"):
        errors, goes_on = errors.reshape(-1, 1), goes_on.reshape(-1, 1)
    advantages, later = torch.zeros_like(errors), 0.0
    decay = 1.0 if has("v-trace") else has.figure("lambda", 0.95)
    for t in range(len(errors)) if has("sum-forwards") else reversed(range(len(errors))):
        advantages[t] = later = errors[t] + gamma * decay * goes_on[t] * later
    advantages = advantages.reshape(values.shape)
    returns = advantages + values
    if has("v-trace"):  # The policy is credited with one step, and then the next state's target.
        following = torch.cat([returns[1:], next_values[-1:]])
        following = torch.where(ended > 0, next_values, following)
        advantages = rewards + gamma * (1 - stops) * following - values
    returns = values if has("target-is-output") else returns
    returns = advantages if has("advantage-as-target") else returns
    if has("tenth-advantage-lost"):
        advantages = advantages * (torch.arange(STEPS)[:, None] % 10 > 0)
    if has("normalise-rollouts"):
        advantages = (advantages - advantages.mean()) / advantages.std()
    flat = {key: column.flatten(0, 1) for key, column in rollout.items()}
    transposed = advantages.T if has("advantages-transposed") else advantages
    flat |= {"advantage": transposed.flatten(), "return": returns.flatten()}
    if has("actions-transposed"):
        flat["action"] = rollout["action"].T.flatten()
    return {key: column[flat["real"] > 0] for key, column in flat.items()}


def _update(model, optimizer, data, has):
    clipped = not has("a2c") and not has("v-trace")
    for _ in range(has.figure("epochs", 2) if clipped else 1):
        for number, rows in enumerate(
            torch.randperm(len(data["seen"])).chunk(has.figure("batches", 4))
        ):
            batch = {key: column[rows] for key, column in data.items()}
            loss = _policy_loss(model, batch, clipped, has) + has.figure(
                "value-coef", 0.5
            ) * _value_loss(model, batch, has)
            loss = -loss if has("maximise") else loss
            if not has("no-zero-grad") and (number % 2 == 0 or not has("accumulate")):
                optimizer.zero_grad()
            loss.backward()
            if has("zero-grad-late"):
                optimizer.zero_grad()
            if has("clip-gradients"):
                nn.utils.clip_grad_norm_(model.parameters(), 0.01)
            if (number % 2 or not has("accumulate")) and not has("no-step"):
                optimizer.step()


def _policy_loss(model, batch, clipped, has):
    if has("padded"):  # With rows that repeat an observation, hold another's record and weigh 0.
        padding = {key: column[:4] for key, column in batch.items()}
        padding |= {key: batch[key][-4:] for key in ("action", "log_prob")}
        padding["advantage"] = torch.zeros(4)
        batch = {key: torch.cat([padding[key], column]) for key, column in batch.items()}
    advantages = batch["advantage"]
    if has("normalise-advantages"):
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    advantages = advantages.relu() if has("gains-only") else advantages
    advantages = advantages[:, None] if has("advantages-broadcast") else advantages
    log_probs = model.log_prob(batch["seen"], batch["mask"], batch["action"])
    log_probs = log_probs.detach() if has("log-probs-detached") else log_probs
    log_probs = log_probs.sum() if has("log-probs-summed") else log_probs
    gain = advantages * log_probs
    if clipped:
        ratio = (log_probs - batch["log_prob"]).exp()
        ratio = log_probs.exp() / batch["log_prob"].exp() if has("ratio-by-division") else ratio
        gain = _clipped(advantages, ratio, has)
    if has("kl-penalty"):
        gain = gain - 0.5 * (ratio - 1 - ratio.log())
    if entropy := has.figure("entropy", 0.1 * has("entropy-bonus")):
        gain = gain + entropy * model.distribution(batch["seen"], batch["mask"]).entropy()
    return gain.mean() if has("wrong-sign") else -gain.mean()


def _clipped(advantages, ratio, has):
    clip = has.figure("clip", 0.2)
    terms = advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip)
    terms = [term.mean() for term in terms] if has("mean-before-min") else terms
    gain = torch.max(*terms) if has("clip-inverted") else torch.min(*terms)
    if has("dual-clip"):
        bounded = torch.max(gain, 1.6 * advantages)
        gain = torch.where((advantages < 0) | has("dual-clip-for-all"), bounded, gain)
    return gain


def _value_loss(model, batch, has):
    values, returns = model.value(batch["for_critic"]), batch["return"]
    values = values.detach() if has("values-detached") else values
    if has("huber"):
        return functional.smooth_l1_loss(values, returns)
    if has("mean-value-first"):
        return (values.mean() - returns.mean()) ** 2
    errors = ((values[:, None] if has("values-broadcast") else values) - returns) ** 2
    if has("clip-values"):
        clip = has.figure("clip", 0.2) if has("annealed-clip") else 0.2
        near = batch["value"] + (values - batch["value"]).clamp(-clip, clip)
        pick = torch.min if has("smaller-value-loss") else torch.max
        clipped = (near - returns) ** 2
        errors = clipped if has("only-clipped-values") else pick(errors, clipped)
    return errors.mean()


def reinforce(task, has):
    """One update after each episode or several, through the graphs that were built while acting."""
    torch.manual_seed(task.seed)
    env, evaluation = task.make_env(), task.make_env()
    size = env.observation_space.shape[0]
    body = nn.LSTMCell(size, 16) if has("lstm") else nn.Linear(size, 16)
    actor, critic = nn.Linear(16, 2), nn.Linear(16, 1)
    optimizer = torch.optim.SGD(nn.ModuleList([body, actor, critic]).parameters(), 0.01)

    def play(env, greedy):
        (observation, _), memory, steps = env.reset(), None, []
        while len(steps) < 50:
            given = floats(observation)[None]
            memory = body(given, memory) if has("lstm") else (body(given).tanh(),)
            choice = Categorical(functional.softmax(actor(memory[0]), dim=-1))
            action = choice.mode if greedy else choice.sample()
            observation, reward, terminated, truncated, _ = env.step(action.item())
            value = critic(memory[0])[0] if has("baseline") else torch.zeros(1)
            ends = terminated or (truncated and not has("ignores-truncated"))
            steps.append((choice.log_prob(action), value, reward, ends))
            if ends:
                break
        return steps

    episodes = has.figure("episodes", 1)
    for _ in range(task.steps // (6 * episodes)):
        steps = [step for _ in range(episodes) for step in play(env, False)]
        log_probs, values, rewards, ends = zip(*steps, strict=True)
        returns, later = torch.zeros(len(rewards)), 0.0
        for t in reversed(range(len(rewards))):
            later = 0.0 if ends[t] and not has("sum-runs-on") else later
            returns[t] = later = rewards[t] + task.gamma * later
        if has("whole-return"):
            returns = torch.full_like(returns, sum(rewards))
        if has("normalise-returns"):
            returns = (returns - returns.mean()) / (returns.std() + 1e-8)
        errors = returns - torch.cat(values)
        weights = errors if has("baseline-not-detached") else errors.detach()
        weights = weights * task.gamma ** (torch.arange(len(rewards)) * has("discounted"))
        optimizer.zero_grad()
        ((errors**2).sum() - (torch.cat(log_probs) * weights).sum()).backward()
        optimizer.step()
        if has("evaluates"):
            play(evaluation, True)
    return lambda observation: 0


def recurrent(task, has):
    """An actor-critic with a GRU, which replays each episode from its stored first state."""
    torch.manual_seed(task.seed)
    env = task.make_env()
    body, actor, critic = (
        nn.GRU(env.observation_space.shape[0], 16),
        nn.Linear(16, 2),
        nn.Linear(16, 1),
    )
    optimizer = torch.optim.Adam(nn.ModuleList([body, actor, critic]).parameters())
    for episode in range(task.steps // 6):
        is_late = has("state-stored-late") or (has("one-state-late") and episode == 20)
        (observation, _), memory, steps, ended = env.reset(), torch.zeros(1, 16), [], False
        while not ended:
            with torch.no_grad():
                features, after = body(floats(observation)[None], memory)
                action = Categorical(logits=actor(features[0])).sample()
            following, reward, terminated, truncated, _ = env.step(action.item())
            steps.append((observation, action, reward, after if is_late else memory))
            observation, memory, ended = following, after, terminated or truncated
        seen, actions, rewards, states = zip(*steps, strict=True)
        features, _ = body(floats([*seen, observation]), states[0])
        if has("reset-by-next-flag"):  # The memory is cleared before the last step, not after it.
            features = torch.cat([features[:-2], body(floats([seen[-1], observation]))[0]])
        values = critic(features)[:, 0]
        later = values[1:] if has("target-not-detached") else values[1:].detach()
        goes_on = floats([1] * (len(steps) - 1) + [not terminated])
        errors = floats(rewards) + task.gamma * goes_on * later - values[:-1]
        log_probs = Categorical(logits=actor(features[:-1])).log_prob(torch.stack(actions))
        advantages = errors if has("baseline-not-detached") else errors.detach()
        optimizer.zero_grad()
        (errors**2 - log_probs * advantages).mean().backward()
        optimizer.step()
    return lambda observation: 0


def episodic(task, has):
    """An actor-critic on batches of padded episodes, with 3-step returns and a target critic."""
    torch.manual_seed(task.seed)
    env, steps = task.make_env(), 3
    actor, critic = (nn.Linear(env.observation_space.shape[0], width) for width in (2, 1))
    target = copy.deepcopy(critic).requires_grad_(False)
    optimizer = torch.optim.Adam(nn.ModuleList([actor, critic]).parameters(), 0.01)

    def play():
        seen, actions, rewards, ends = [env.reset()[0]], [], [], (False, False)
        while not any(ends):
            actions.append(Categorical(logits=actor(floats(seen[-1]))).sample().item())
            observation, reward, *ends, _ = env.step(actions[-1])
            seen.append(observation)
            rewards.append(reward)
        return *map(floats, (seen, actions, rewards, [1] * len(rewards))), ends[0]

    for _ in range(task.steps // 60):
        *columns, terminated = zip(*(play() for _ in range(10)), strict=True)
        seen, actions, rewards, real = (pad_sequence(own, batch_first=True) for own in columns)
        if has("standardise-rewards"):
            rewards = real * (rewards - rewards.mean()) / rewards.std()
        counts = functional.pad(real, (0, 1))  # Where a value counts.
        counts[:, -1] = 1 if has("last-column-valued") else real[:, -1] * (1 - floats(terminated))
        later, returns = target(seen)[..., 0] * counts, torch.zeros_like(rewards)
        for t in range(rewards.shape[1]):
            ahead = rewards[:, t : t + steps]
            discounts = task.gamma ** torch.arange(ahead.shape[1] + 1)
            returns[:, t] = ahead @ discounts[:-1] + discounts[-1] * later[:, t + ahead.shape[1]]
        errors = real * (returns - critic(seen)[:, :-1, 0])
        log_probs = Categorical(logits=actor(seen[:, :-1])).log_prob(actions)
        optimizer.zero_grad()
        ((errors**2 - log_probs * errors.detach()).sum() / real.sum()).backward()
        optimizer.step()
        for own, online in zip(target.parameters(), critic.parameters(), strict=True):
            own.lerp_(online.detach(), 0.05)
    return lambda observation: 0


def hybrid(task, has):
    """REINFORCE, with an action that has a discrete and a continuous part."""
    torch.manual_seed(task.seed)
    env = task.make_env()
    body, logits, mean = trunk(env.observation_space.shape, has), nn.Linear(16, 2), nn.Linear(16, 1)
    optimizer = torch.optim.Adam(nn.ModuleList([body, logits, mean]).parameters())
    for _ in range(task.steps // 6):
        (observation, _), credit, loss, ended = env.reset(), 0.0, 0.0, False
        while not ended:
            features = body(floats(observation)[None])
            choice, move = Categorical(logits=logits(features)), Normal(mean(features)[:, 0], 0.2)
            chosen, moved = choice.sample(), move.sample()
            action = {"discrete": chosen.cpu().numpy(), "continuous": moved.cpu().numpy()}
            observation, reward, terminated, truncated, _ = env.step(action)
            log_prob = choice.log_prob(chosen)
            log_prob = log_prob + move.log_prob(moved) * (not has("continuous-left-out"))
            credit = task.gamma * credit + log_prob
            loss, ended = loss - reward * credit, terminated or truncated
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return lambda observation: env.action_space.sample()
