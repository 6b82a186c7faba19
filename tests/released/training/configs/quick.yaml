{job: dial, settings: {gain: 0.3}}
