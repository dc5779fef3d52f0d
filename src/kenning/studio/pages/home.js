// Home: a search, and while there is none, an overview.

import { useCall } from '../api.js'
import { pageOf } from '../parts/peek.js'
import { Address, Badge, Choice, Empty, Facts, Loaded, SearchBox } from '../parts/ui.js'
import { amend, project, scope, state } from '../state.js'
import { html } from '../view.js'
import { day, hostName, scopeName, t } from '../words.js'
import { Overview } from './overview.js'

/** @param {{query: Record<string, string>}} props */
export function Home({ query }) {
  const { q = '', host = '', kind = '', from = '', to = '' } = query
  const bound = (date, time) => (Date.parse(`${date}T${time}`) >= 0 ? Date.parse(`${date}T${time}`) : null)
  const filters = {
    host: host || null,
    kind: kind || null,
    since: bound(from, '00:00'),
    until: bound(to, '23:59:59.999'),
  }
  const hits = useCall(Boolean(q.trim()) && 'search', { query: q, ...scope(), ...filters }, { delay: 60 })
  const kinds = Object.fromEntries(['conversation', 'memory', 'document', 'skill', 'tool'].map((one) => [one, t(one)]))
  const date = (name, label) =>
    html`<label class="muted"
      >${label}
      <input type="date" value=${query[name] ?? ''} onChange=${(event) => amend({ [name]: event.target.value })}
    /></label>`
  return html`<div class="page">
    <h1 class="unseen">${t('Home')}</h1>
    <${SearchBox}
      large
      value=${q}
      onInput=${(q) => amend({ q })}
      label=${project() ? t('Search {project}', { project: project().name }) : t('Search every project')}
    />
    ${
      q.trim()
        ? html`<div class="row">
              <${Choice}
                label=${t('Host')}
                value=${host}
                options=${{ '': t('Every host'), ...state.hosts }}
                onChange=${(host) => amend({ host })}
              />
              <${Choice}
                label=${t('Kind')}
                value=${kind}
                options=${{ '': t('Every kind'), ...kinds }}
                onChange=${(kind) => amend({ kind })}
              />
              ${date('from', t('From'))} ${date('to', t('To'))}
            </div>
            <${Loaded} of=${hits}>
              ${(found) =>
                found.length
                  ? html`<ol class="hits" aria-label=${t('Results')} aria-busy=${hits.busy}>
                      ${found.map(Hit)}
                    </ol>`
                  : html`<${Empty}>${t('Nothing stored matches.')}<//>`}
            <//>`
        : html`<${Overview} />`
    }
  </div>`
}

const Hit = (hit) =>
  html`<li key=${hit.uri} class="card">
    <div class="row">
      <${Badge} tone=${hit.kind === 'memory' ? 'good' : ''}>${t(hit.kind)}<//>
      ${hit.outdated && html`<${Badge} tone="warn">${t('outdated')}<//>`}
      <a class="title grow" href=${pageOf(hit)}
        >${hit.title || hit.label || (hit.kind === 'memory' ? t('Open the memory') : hit.file)}</a
      >
    </div>
    <p>${hit.runs.map((run, at) => (at % 2 ? html`<mark>${run}</mark>` : run))}</p>
    <${Facts}
      of=${[day(hit.time), scopeName(hit), hit.session && hostName(hit.host), html`<${Address} uri=${hit.uri}>${t('In context')}<//>`]}
    />
  </li>`
