// Other agents' skills and MCP servers that DSH borrows, and which of them a project may use.

import { call, useAction, useCall } from '../api.js'
import { Badge, Card, Failure, Loaded, Switch } from '../parts/ui.js'
import { project, state } from '../state.js'
import { html } from '../view.js'
import { hostName, t } from '../words.js'

export function Borrowed() {
  const [path, action] = [project()?.folders[0], useAction()]
  const chosen = useCall(Boolean(path) && 'choices', { peer: state.project })
  const rules = chosen.data && { choices: chosen.data.choices, skills: chosen.data.skills.map((one) => one.name) }
  const found = useCall(!chosen.busy && 'borrowed', { path, ...rules })
  const act = (what, name, source = '') => action.run(() => call('borrowed', { path, action: what, name, source }))
  const choose = (kind, what, names) =>
    action.run(() => call('choices/change', { peer: state.project, kinds: [kind], action: what, names }))

  const link = (one) =>
    html`<li class="setting">
      <div>
        <b>${one.name}</b> <${Badge} tone=${one.state === 'linked' ? 'good' : ''}>${t(one.state)}<//>
        <p class="muted small clamp">${one.reason || one.sources[0]?.description}</p>
        ${one.sources.map(
          (source) =>
            html`<p class="muted small address">
              ${source.path}
              ${one.sources[1] && !source.chosen && html`<button class="link" onClick=${() => act('link', one.name, source.path)}>${t('Use this one')}</button>`}
            </p>`,
        )}
      </div>
      ${
        ['linked', 'not linked', 'off'].includes(one.state) &&
        html`<${Switch}
          label=${t('Link {name}', one)}
          on=${one.state === 'linked'}
          onChange=${(on) => act(on ? 'link' : 'unlink', one.name)}
        />`
      }
    </li>`
  const mount = (one) =>
    html`<li class="setting">
      <div>
        <b>${one.name}</b> <${Badge} tone=${one.state === 'mounted' ? 'good' : ''}>${t(one.state)}<//>
        ${one.scope === 'repository' && html` <${Badge} tone="warn">${t('written by this repository’s authors')}<//>`}
        <p class="small address">${one.runs}</p>
        <p class="muted small">
          ${[hostName(one.host), one.file, one.reads[0] && t('reads {names}', { names: one.reads.join(', ') }), one.reason].filter(Boolean).join(' · ')}
        </p>
      </div>
      ${
        !['disabled', 'unusable'].includes(one.state) &&
        html`<${Switch}
          label=${t('Mount {name}', one)}
          on=${['mounted', 'gone'].includes(one.state)}
          onChange=${(on) => act(on ? 'mount' : 'unmount', one.name, one.host)}
        />`
      }
    </li>`
  const use = (kind, title, { only, allowed, denied }) => {
    const row = (name) =>
      html`<li class="setting">
        <span>${name}</span>
        <${Switch}
          label=${t('Allow {name}', { name })}
          on=${allowed.includes(name)}
          onChange=${(on) => choose(kind, on ? 'allow' : 'deny', [name])}
        />
      </li>`
    const rule = only ? t('Allow all') : t('Allow only these from now on')
    return html`<${Card}
      title=${title}
      aside=${html`<button class="link small" onClick=${() => choose(kind, only ? 'reset' : 'only', only ? [] : allowed)}>${rule}</button>`}
    >
      ${list([...allowed, ...denied].sort().map(row))}
    <//>`
  }
  const list = (rows) =>
    rows.length
      ? html`<ul class="list">
          ${rows}
        </ul>`
      : html`<p class="muted">${t('None were found.')}</p>`
  return html`<${Failure} error=${action.error ?? chosen.error} />
    <${Loaded} of=${found}>
      ${({ links, mounts, use: uses, problems }) =>
        html` ${problems.map((problem) => html`<${Failure} error=${new Error(problem)} />`)}
          <${Card} title=${t('Other agents’ skills, linked into DSH')}>${list(links.map(link))}<//>
          <${Card} title=${t('Other agents’ MCP servers, mounted in DSH')}>${list(mounts.map(mount))}<//>
          ${
            path
              ? [
                  use('skills', t('Skills that DSH may use in {name}', project()), uses.skills),
                  use('servers', t('Servers that DSH may use in {name}', project()), uses.servers),
                ]
              : html`<p class="muted">${t('Choose a project to limit what DSH may use in it.')}</p>`
          }`}
    <//>`
}
