// What is stored, how the work on it is going, and what needs the user.

import { call, useAction, useCall } from '../api.js'
import { Card, Failure, Loaded, Meter } from '../parts/ui.js'
import { href, project, scope } from '../state.js'
import { html } from '../view.js'
import { day, number, t } from '../words.js'
import { SessionRow } from './sessions.js'

const DAY = 86_400_000

export function Overview() {
  const status = useCall('status', { quickly: true }, { every: 4000 })
  const activity = useCall('activity', { ...scope(), minutes_east: -new Date().getTimezoneOffset() })
  const recent = useCall('sessions', { ...scope(), limit: 5 })
  return html`<${Loaded} of=${status}>
    ${(now) =>
      html`<${Attention} now=${now} /> ${
          now.link?.problem
            ? null
            : now.passages === 0
              ? html`<${Beginning} />`
              : html`<${Loaded} of=${activity}>${(found) => html`<${Activity} ...${found} />`}<//>
                  <div class="columns">
                    <${Indexing} now=${now} />${now.distillation && html`<${Spending} ...${now.distillation} />`}
                  </div>
                  ${
                    recent.data?.total > 0 &&
                    html`<${Card}
                      title=${t('Recent sessions')}
                      aside=${html`<a href=${href('sessions')}>${t('All sessions')}</a>`}
                    >
                      <ul class="list">
                        ${recent.data.sessions.map(SessionRow)}
                      </ul>
                    <//>`
                  }`
        }`}
  <//>`
}

function Beginning() {
  const steps = {
    'kenning setup': t('Connect your agents. From then on, what is said is kept.'),
    'kenning import': t('Bring in the conversations that you have already had.'),
    'kenning remember "We deploy on Tuesdays."': t('Keep a note, here or from a terminal.'),
    'kenning add docs/': t('Add documents, or drop them on the Library page.'),
  }
  return html`<${Card} title=${t('Nothing is stored yet. Here is how to begin.')}>
    <ol class="steps">
      ${Object.entries(steps).map(
        ([command, text]) =>
          html`<li>
            <p>${text}</p>
            <code>${command}</code>
          </li>`,
      )}
    </ol>
  <//>`
}

function Activity({ first, days, messages, sessions }) {
  const most = Math.max(...days, 1)
  const date = (at) => day(first + at * DAY, 'UTC')
  const totals = [t('{n} message|{n} messages', { n: messages }), t('{n} session|{n} sessions', { n: sessions })]
  // The root keeps a quiet day visible beside the day of a large import.
  const bar = (n, at) =>
    html`<i
      class=${n ? 'some' : ''}
      style=${{ height: `${100 * Math.sqrt(n / most)}%` }}
      title="${date(at)}: ${t('{n} message|{n} messages', { n })}"
    />`
  return html`<${Card} title=${t('Activity')} aside=${html`<span class="muted">${totals.join(' · ')}</span>`}>
    <div class="bars" role="img" aria-label=${t('Messages on each of the last {n} days', { n: days.length })}>
      ${days.map(bar)}
    </div>
    <div class="row apart muted small">
      <span>${date(0)}</span><span>${date(days.length >> 1)}</span><span>${t('Today')}</span>
    </div>
  <//>`
}

function Indexing({ now: { embedder, passages, unembedded, jobs } }) {
  const isReady = embedder.stage === 'ready'
  const done = isReady ? passages - unembedded : 0
  const words = {
    ready: unembedded
      ? t('{n} can be found by meaning so far.', { n: done })
      : t('All can be found by words and by meaning.'),
    off: t('They are found by words. The embedder is switched off.'),
    failed: t('They are found by words. The embedder failed.'),
  }
  return html`<${Card} title=${t('Index')}>
    <p><b class="figure">${number(passages)}</b> <span class="muted">${t('passages, in all projects')}</span></p>
    ${embedder.stage !== 'off' && html`<${Meter} label=${t('Index')} value=${isReady ? done : embedder.done} max=${isReady ? passages : embedder.total} />`}
    <p class="muted">${words[embedder.stage] ?? t('They are found by words while the embedder gets ready.')}</p>
    ${jobs
      .filter((job) => !job.error)
      .map(
        (job) =>
          html`<p class="small">${t('Working on {what}', { what: job.subject || job.kind })}</p>
            <${Meter} label=${job.subject} value=${job.progress.done ?? 0} max=${job.progress.total} />`,
      )}
  <//>`
}

function Spending({ today, cap, total, model }) {
  const words = t('{n} in all. The model is {model}.', { n: total, model: t(model) })
  return html`<${Card} title=${t('Spending')} aside=${html`<a href=${href('settings', 'models')}>${t('Change')}</a>`}>
    <p><b class="figure">${number(today)}</b> <span class="muted">${t('of {n} tokens today', { n: cap })}</span></p>
    <${Meter} label=${t('Spending')} value=${today} max=${cap} />
    <p class="muted">${model ? words : t('No model distils memories. Recall works without one.')}</p>
  <//>`
}

function Attention({ now }) {
  const action = useAction()
  const to = (tab) => html`<a href=${href('settings', tab)}>${t('Settings')}</a>`
  const retry = html`<button disabled=${action.busy} onClick=${() => action.run(() => call('distil/retry'))}>
    ${t('Try again')}
  </button>`
  const { failures = [], capped, commits = {}, model } = now.distillation ?? {} // A team server that is away gives none.
  const items = [
    now.link?.problem && [now.link.problem],
    now.link?.unsent && [now.link.unsent],
    now.settings_problem && [now.settings_problem],
    now.embedder.stage === 'failed' && [t('The embedder failed: {why}', { why: now.embedder.detail }), to('models')],
    !now.recall && [t('Recall is switched off.'), to('')],
    !now.capture && [t('Capture is switched off.'), to('')],
    project() &&
      project().mode !== 'on' && [t('Memory is {mode} for this project.', { mode: t(project().mode) }), to('projects')],
    failures[0] && [
      t('{n} commit failed: {why}|{n} commits failed: {why}', { n: commits.failed, why: failures[0].reason }),
      retry,
    ],
    capped && [t('The daily cap is reached. Distillation goes on tomorrow.'), to('models')],
    !model &&
      commits.waiting && [
        t('{n} commit waits for a model.|{n} commits wait for a model.', { n: commits.waiting }),
        to('models'),
      ],
    now.vault?.problem && [now.vault.problem],
    ...now.jobs.filter((job) => job.error).map((job) => [`${job.subject}: ${job.error}`]),
    ...now.following.flatMap((one) => one.unreadable.slice(0, 3).map((why) => [why])),
    ...now.gaps.map((gap) => [t('Some turns of {session} were not kept: {reason}.', gap)]),
  ].filter(Boolean)
  return (
    items.length > 0 &&
    html`<${Card} title=${t('Needs attention')}>
      <ul class="attention">
        ${items.map(([text, remedy]) => html`<li><span class="grow">${text}</span>${remedy}</li>`)}
      </ul>
      <${Failure} error=${action.error} />
    <//>`
  )
}
