// The settings, by topic.

import { call, finished, useAction, useCall } from '../api.js'
import { Forget } from '../parts/forget.js'
import { Badge, Card, Choice, Empty, Failure, Heading, Loaded, Switch, Tabs } from '../parts/ui.js'
import { href, state, tell } from '../state.js'
import { html } from '../view.js'
import { size, t } from '../words.js'
import { Borrowed } from './borrowed.js'
import { General, Models } from './form.js'

const topics = () => ({
  '': [t('General'), General],
  models: [t('Models'), Models],
  hosts: [t('Hosts'), Hosts],
  projects: [t('Projects'), Projects],
  borrowed: [t('Skills and MCP'), Borrowed],
})

/** @param {{item: string}} props */
export function Settings({ item }) {
  const topic = Object.hasOwn(topics(), item) ? item : ''
  const tabs = Object.fromEntries(Object.entries(topics()).map(([name, [label]]) => [name, label]))
  return html`<div class="page">
    <${Heading} title=${t('Settings')} />
    <${Tabs} label=${t('Settings')} current=${topic} tabs=${tabs} link=${(name) => href('settings', name)} />
    <${topics()[topic][1]} />
  </div>`
}

function Hosts() {
  const [hosts, followed, unread, action] = [useCall('hosts'), useCall('follow'), useCall('histories'), useAction()]
  const states = {
    connected: t('connected'),
    found: t('not connected'),
    absent: t('not installed'),
    unreadable: t('failed'),
  }
  const host = (one) =>
    html`<li class="setting">
      <div>
        <b>${one.label}</b>
        <p class="muted small">
          ${one.problem || html`${one.state === 'connected' ? t('To disconnect it, run') : t('To connect it, run')} <code>kenning ${one.state === 'connected' ? 'uninstall' : 'setup'} ${one.host}</code>`}
        </p>
      </div>
      <${Badge} tone=${{ connected: 'good', found: 'warn', unreadable: 'bad' }[one.state]}>${states[one.state]}<//>
    </li>`
  const following = (one) =>
    html`<li class="setting">
      <div>
        <b>${one.label}</b>
        <p class="muted small">${t('Keep reading its logs as they grow.')}</p>
      </div>
      <${Switch}
        label=${one.label}
        on=${one.on}
        onChange=${(on) => action.run(() => call('follow', { host: one.host, on }))}
      />
    </li>`
  const bringIn = async (host) => (await finished((await call('import', { hosts: [host] })).job), tell(t('Imported.')))
  const waiting = (one) =>
    html`<li class="setting">
      <div>
        <b>${one.label}</b>
        <p class="muted small">
          ${t('{n} log, {size}, not imported|{n} logs, {size}, not imported', { n: one.sources, size: size(one.size) })}
        </p>
      </div>
      <button disabled=${action.busy} onClick=${() => action.run(() => bringIn(one.host))}>${t('Import')}</button>
    </li>`
  const histories = (all) => [...all.map(following), ...(unread.data ?? []).map(waiting)]
  return html`<${Card} title=${t('Agents')}
      ><${Loaded} of=${hosts}
        >${(all) =>
          html`<ul class="list">
            ${all.map(host)}
          </ul>`}<//
      ><//
    >
    <${Card} title=${t('Histories')}>
      <${Loaded} of=${followed}
        >${(all) =>
          histories(all).length
            ? html`<ul class="list">
                ${histories(all)}
              </ul>`
            : html`<p class="muted">${unread.busy ? t('Loading…') : t('No history was found.')}</p>`}<//
      >
      <${Failure} error=${action.error ?? unread.error} />
    <//>`
}

function Projects() {
  const action = useAction()
  const modes = { on: t('on'), 'read-only': t('read-only'), off: t('off') }
  const row = (one) =>
    html`<li key=${one.peer} class="setting">
      <div>
        <b>${one.name}</b>
        <p class="muted small address">${one.folders.join(', ') || one.peer}</p>
      </div>
      <div class="row">
        <${Choice}
          label=${one.name}
          value=${one.mode}
          options=${modes}
          onChange=${(mode) => action.run(() => call('project', { peer: one.peer, mode }))}
        />
        <${Forget} what=${{ project: one.peer }} />
      </div>
    </li>`
  return html`<${Card}>
    <p class="muted">${t('Read-only recalls, and keeps nothing new. Off does neither. Nothing stored is deleted.')}</p>
    <${Failure} error=${action.error} />
    ${
      state.projects.length
        ? html`<ul class="list">
            ${state.projects.map(row)}
          </ul>`
        : html`<${Empty}>${t('No projects yet.')}<//>`
    }
  <//>`
}
